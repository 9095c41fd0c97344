"""The grid of a verdict, kept so that no page reads the whole evaluation for it."""

import json
from collections.abc import Iterable

from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.index import COLUMN, read_parts
from evidence.views.grid import Grid


def stored_grid(evaluation: Evaluation, only: Iterable[str] = ()) -> Grid:
    """With these requirements' columns, or with all."""
    names = {f"column {one}": one for one in only or (r.id for r in evaluation.brief.requirements)}
    texts = read_parts(evaluation, "grid nodes", *names)
    columns = {name: COLUMN.validate_json(texts[part]) for part, name in names.items()}
    return Grid(json.loads(texts["grid nodes"]), columns)


def stored_marks(evaluation: Evaluation) -> tuple[list[str], dict[str, str]]:
    """The grid without its values: the nodes, and each requirement's marks."""
    texts = read_parts(evaluation, "grid nodes", "marks")
    return json.loads(texts["grid nodes"]), json.loads(texts["marks"])
