"""The grid of a verdict, kept so that no page reads the whole evaluation for it."""

from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.index import GRID, read_parts
from evidence.views.grid import Grid


def stored_grid(evaluation: Evaluation) -> Grid:
    return GRID.validate_json(read_parts(evaluation, "grid")["grid"])
