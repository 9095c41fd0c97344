"""The grid of a trial's latest verdict, kept so that no page reads the whole evaluation for it."""

from django.conf import settings
from pydantic import TypeAdapter

from acceptance.trials.models import CachedGrid, Evaluation
from evidence.views.grid import Grid, grid_of

_GRID = TypeAdapter(Grid)


def stored_grid(evaluation: Evaluation) -> Grid:
    """Where none is kept, as for a verdict of an earlier version, it is made now."""
    if cached := CachedGrid.objects.filter(trial=evaluation.trial_id, key=_key(evaluation)).first():
        return _GRID.validate_json(cached.grid)
    grid = grid_of(evaluation.plan_version.plan, evaluation.result)
    keep_grid(evaluation, grid)
    return grid


def keep_grid(evaluation: Evaluation, grid: Grid) -> None:
    text = _GRID.dump_json(grid).decode()
    row = CachedGrid(trial_id=evaluation.trial_id, key=_key(evaluation), grid=text)
    CachedGrid.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["trial"], update_fields=["key", "grid"]
    )


def _key(evaluation: Evaluation) -> str:
    return f"{evaluation.digest} {settings.VERSION}"
