"""Metrics and stages by the names that people use, where a form asks for one."""

from collections.abc import Collection

from evidence.metrics import METRICS
from evidence.plan.analyses import YIELDS
from evidence.plan.wording import metric_meaning, metric_title, stage_title


def _names() -> dict[str, str]:
    """Where two share a name, the later one also gives its id."""
    names: dict[str, str] = {}
    for metric in dict.fromkeys((*METRICS, *(one for own in YIELDS.values() for one in own))):
        title = metric_title(metric)
        names[f"{title} ({metric})" if title in names else title] = metric
    return names


_BY_NAME = _names()
_NAMES = {metric: name for name, metric in _BY_NAME.items()}
#: One word in small letters, such as `loss`, may be a plan's own metric.
_IN_ANY_CASE = {name.lower(): metric for name, metric in _BY_NAME.items() if " " in name}


def name_for(metric: str) -> str:
    return _NAMES.get(metric, metric)


def metric_called(typed: str) -> str:
    """An id, or a name that no known metric has, stays as it is."""
    return _BY_NAME.get(typed) or _IN_ANY_CASE.get(typed.lower(), typed)


def choices() -> list[tuple[str, str]]:
    """Each name with its meaning."""
    return [(name, metric_meaning(_BY_NAME[name])) for name in sorted(_BY_NAME, key=str.lower)]


def stage_called(typed: str, stages: Collection[str]) -> str:
    """What fits no stage, or several, stays as it is."""
    fitting = [name for name in (*stages, "all") if stage_title(name).lower() == typed.lower()]
    return fitting[0] if typed not in stages and len(fitting) == 1 else typed


def name_for_stage(stage: str, stages: Collection[str]) -> str:
    title = stage_title(stage)
    return title if stage in stages and stage_called(title, stages) == stage else stage
