"""What a draft's requirement leaves open, each with the answers that settle it in one step."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evidence.metrics.spellings import plain_word
from evidence.plan import cells, wording
from evidence.plan.criteria import Criteria
from evidence.plan.sheet_columns import CRITERION, MANDATORY, NOTE
from evidence.plan.sheet_rows import UNSETTLED
from evidence.plan.suggestions import suggestions, with_versions
from evidence.plan.typed_criteria import Unclear, read_criterion

Item = dict[str, Any]
#: The note that keeps the limits of a requirement that is only reported.
NOT_JUDGED = "Not judged"
_LIMITS = (*Criteria.fields_by_key(), "warn", "relative_to")


class Answer(NamedTuple):
    words: str
    #: The requirement as it then is.
    item: Item


class Question(NamedTuple):
    key: str
    words: str
    answers: list[Answer]


def stages_by_metric(requirements: Sequence[Item]) -> dict[str, list[str]]:
    staged = (one for one in requirements if one.get("metric") and one.get("stage"))
    return {
        one["metric"]: [one["stage"]] if isinstance(one["stage"], str) else one["stage"]
        for one in staged
    }


def questions(item: Item, stages: Mapping[str, Sequence[str]]) -> Iterator[Question]:
    """`stages` tells where the draft already judges each metric."""
    unsettled = item.get(UNSETTLED, {})
    for key, text in unsettled.items():
        rest = settled(item, key)
        if key == MANDATORY:
            answers = [Answer("It is mandatory", rest), only_reported(rest)]
            yield Question(key, f"The sheet says “{text}”. Must this be met?", answers)
        elif key in (CRITERION, "warn"):
            yield _about_a_limit(rest, key, text)
        elif key != "metric":
            name = wording.key_name(key)
            yield Question(key, f"“{text}” could not be read for “{name}”.", [])
    if not item.get("metric"):
        yield Question("metric", "How is it measured?", list(_metrics(item, stages)))
    is_bounded = item.get("informational") or item.keys() & {*_LIMITS}
    if not is_bounded and unsettled.keys().isdisjoint((CRITERION, "warn")):
        answers = [*_limits_in_the_title(item), only_reported(item)]
        yield Question(CRITERION, "It has no limit yet.", answers)
    if item.get("metric") not in (None, "attested") and "stage" not in item:
        used = dict.fromkeys(name for own in stages.values() for name in own if name != "all")
        answers = [
            Answer(wording.stage_title(name), item | {"stage": [name]})
            for name in list(used or ["load"])[:12]
        ]
        yield Question("stage", "In which stage is it measured?", answers)
    if is_bounded and not item.get("informational") and "source" not in item:
        answers = [Answer(name, item | {"source": key}) for key, name in wording.SOURCES.items()]
        yield Question("source", "Where does its threshold come from?", answers)


def settled(item: Item, *keys: str) -> Item:
    """Without these of its unclear cells."""
    left = {key: text for key, text in item.get(UNSETTLED, {}).items() if key not in keys}
    rest = {key: value for key, value in item.items() if key != UNSETTLED}
    return rest | ({UNSETTLED: left} if left else {})


def _about_a_limit(rest: Item, key: str, text: str) -> Question:
    readings: Sequence[Item]
    try:
        readings = [read_criterion(text, decimal_commas=True)]
        why = "Another cell of its row says otherwise."
    except Unclear as unclear:
        readings, why = unclear.readings, str(unclear)
    if key == "warn":
        answers = [
            Answer(wording.describe_typed({key: one}), rest | {key: one})
            for one in readings
            if "relative_to" not in one
        ]
        return Question(key, f"The sheet warns at “{text}”. {why}", answers)
    answers = [Answer(wording.describe_typed(one), with_versions(rest | one)) for one in readings]
    return Question(key, f"The sheet says “{text}”. {why}", [*answers, only_reported(rest, text)])


def only_reported(item: Item, unread: str = "") -> Answer:
    """Its limits are kept as a note."""
    typed = (item.get(UNSETTLED, {}).get(key) for key in (CRITERION, "warn"))
    limits = {key: item[key] for key in _LIMITS if item.get(key)}
    target = "; ".join(filter(None, (wording.describe_typed(limits), unread, *typed)))
    rest = settled(item, CRITERION, "warn", MANDATORY)
    rest = {key: value for key, value in rest.items() if key not in (*_LIMITS, "source")}
    if target:
        rest[NOTE] = (rest.get(NOTE) or {}) | {NOT_JUDGED: target}
    return Answer("Only report it", rest | {"informational": "true"})


def _limits_in_the_title(item: Item) -> list[Answer]:
    """As in "GPU temperature must not exceed 85 °C"."""
    title = str(item.get("title") or "")
    for start in (found.end() for found in re.finditer(r"\s+", title[:200])):
        if re.search(r"(?i)\b(no|not|never)\b|n't", title[:start]):
            break  # "No card is above 85 °C" is no floor
        with suppress(Unclear):
            if (keys := read_criterion(title[start:])).keys() & {*cells.BOUNDS} - {"equals"}:
                return [Answer(wording.describe_typed(keys), with_versions(item | keys))]
    return []


def _metrics(item: Item, stages: Mapping[str, Sequence[str]]) -> Iterator[Answer]:
    rest = settled(item, "metric")
    typed = item.get(UNSETTLED, {}).get("metric", "")
    if typed and typed != item.get("title"):
        rest[NOTE] = rest.get(NOTE, {}) | {"Measured quantity": typed}
    is_yes_or_no = plain_word(rest.get("equals", "yes")) in ("pass", "true", "present")
    measured = rest
    if is_yes_or_no and "equals" in rest:
        # "Pass" beside "Temperature stays below 85 °C" means that limit.
        unlimited = {key: value for key, value in rest.items() if key != "equals"}
        measured = next((one.item for one in _limits_in_the_title(unlimited)), rest)
    for text in filter(None, (typed, item.get("title"), item.get("method"))):
        if found := list(suggestions(measured, str(text), stages)):
            yield from (Answer(wording.describe_typed(rule), rule) for rule in found)
            break
    has_more = rest.keys() & {*_LIMITS} - {"equals"} or CRITERION in rest.get(UNSETTLED, {})
    if rest.get("title") and is_yes_or_no and not has_more:
        rule = {key: rest[key] for key in rest if key not in ("stage", "each", "statistic")}
        rule |= {"metric": "attested"} | ({} if rest.get("informational") else {"equals": "yes"})
        yield Answer("By a person: one party confirms it, and the other countersigns", rule)
