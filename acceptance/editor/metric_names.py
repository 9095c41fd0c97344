"""Metrics by the names that people use, where a form asks for one."""

from evidence.metrics import METRICS
from evidence.plan.analyses import YIELDS
from evidence.plan.wording import metric_meaning, metric_title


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
