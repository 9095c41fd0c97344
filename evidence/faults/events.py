"""An event of a log, in the words that an inspection has for it."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from evidence.inspection.breaches import Fields, named_part
from evidence.inspection.checks import Check, checks_of_logs
from evidence.measuring.counted import Counted
from evidence.metrics import xid
from evidence.metrics.spellings import same_label
from evidence.plan.wording import metric_title


def in_words(metric: str, event: Counted, part: str) -> tuple[str, str]:
    """What happened, and what is usually done about it, if that is known."""
    value = str(event.value)
    fields = Fields(event.labels | {"value": value, "bus_id": _bus_id(event)})
    meaning = xid.explain(value).partition(": ")[2] if metric == "kernel.xid" else ""
    check = next((one for one in _checks() if _tells_of(one, metric, fields)), None)
    if check:
        wording = check.sign.of_case(value)
        fields["part"] = part or named_part(wording, fields)[0]
        text, request = wording.text.format_map(fields).strip(), wording.request
    else:
        what = metric_title(metric) + ("" if value == "true" else f" ({value.replace('_', ' ')})")
        what = f"Xid {value}" if meaning else what
        text, request = f"{part} reported {what}." if part else f"The log shows: {what}.", ""
    repeats = f"The log shows it {event.times:,} times." if event.times > 1 else ""
    return " ".join(filter(None, (text, meaning, repeats))), request


def _bus_id(event: Counted) -> str:
    return (event.card and event.card.bus_id) or event.labels.get("bus_id", "")


@cache
def _checks() -> list[Check]:
    """Those that one event breaks. The words of the others speak of many."""
    return [
        one
        for one in checks_of_logs()
        if one.requirement.get("statistic") == "count" and one.requirement.get("at_most") == "0"
    ]


def _tells_of(check: Check, metric: str, fields: Fields) -> bool:
    def fits(choice: Mapping[str, Any]) -> bool:
        lists = {name: own if isinstance(own, list) else [own] for name, own in choice.items()}
        return all(
            any(same_label(fields[name], str(one)) for one in own) for name, own in lists.items()
        )

    rule = check.requirement
    if rule["metric"] != metric or ("except" in rule and fits(rule["except"])):
        return False
    return fits(rule.get("where", {}))
