"""Choices that no reading can fit. A count of them is always 0, and a ban of them bans nothing."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from evidence.metrics import Kind, metric_named
from evidence.metrics.spellings import STATUSES
from evidence.metrics.values import is_listed
from evidence.plan.requirement import VALUE, Requirement

#: All the words that a metric's value, or one of its labels, can be.
WORDS = {
    ("kernel.aer", VALUE): "corrected nonfatal fatal",
    ("kernel.mce", VALUE): "corrected uncorrected",
    ("kernel.nvme", VALUE): "timeout controller_down io_error left_array",
    ("kernel.host", VALUE): "hard_lockup file_system_error hardware_error_logged",
    ("kernel.edac", "cause"): "correctable uncorrectable",
    ("kernel.mlx5", "flap"): "true false",
    ("kernel.mlx5", VALUE): (
        "link_down link_up cable_unplugged cable_error insufficient_power overheated health_error"
    ),
    ("kernel.amdgpu", VALUE): (
        "uncorrectable_error correctable_error deferred_error ring_timeout page_fault reset "
        "firmware_timeout overheated"
    ),
    ("sel.event", "severity"): "fault warning info",
    ("cable.status", VALUE): "ok miswired missing slow flapping",
}
_CODES = ("kernel.xid", "kernel.sxid")
#: A table may add words of its own to a status, so only a near miss of these is a slip.
_USUAL_STATUSES = (*STATUSES, "passed", "failed", "warning", "completed", "cancelled", "timeout")


def impossible_choices(rule: Requirement) -> Iterator[str]:
    """Each is a clause about the rule's metric."""
    labels = [label for metric, label in WORDS if metric == rule.metric]
    for label, entries in rule.where.items():
        if label not in labels and (meant := get_close_matches(label, labels, 1, 0.75)):
            yield f"has no label “{label}”, but one called {meant[0]}"
        yield from _unknown(rule.metric, label, entries)
    is_counted = rule.statistic in ("count", "share")
    bans = [entry for level in rule.levels for entry in level.none_of if not is_counted]
    yield from _unknown(rule.metric, VALUE, [*rule.matching, *bans])


def _unknown(metric: str, label: str, entries: Sequence[str]) -> Iterator[str]:
    words = WORDS.get((metric, label), "").split()
    subject = "is never" if label == VALUE else f"never has the {label}"
    for entry in entries:
        if words and not is_listed(entry, words):
            yield f"{subject} “{entry}”, only {', '.join(words)}"
        elif label == VALUE and metric in _CODES and not re.fullmatch("[0-9]+", entry):
            yield f"is a plain number such as 79, and never “{entry}”"
        elif label == VALUE and metric_named(metric).kind is Kind.STATUS and not words:
            meant = get_close_matches(entry.lower(), _USUAL_STATUSES, 1, 0.85)
            if meant and not is_listed(entry, _USUAL_STATUSES):
                yield f"is never “{entry}”, but may be {meant[0]}"
