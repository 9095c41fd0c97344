"""A requirement's criteria as phrases: what passes, and what gives a warning."""

import re
from collections.abc import Iterator, Sequence

from evidence.metrics import Kind, metric_named
from evidence.metrics.spellings import plain_word
from evidence.plan.criteria import Criteria
from evidence.plan.label_words import listing, value_words
from evidence.plan.requirement import Requirement

_REFERENCES = {"peers": "its peers' median", "baseline": "its baseline"}
#: Each bound as it is met, and as it is broken.
_BOUNDS = {
    "at_least": ("at least {}", "below {}"),
    "above": ("above {}", "{} or less"),
    "at_most": ("at most {}", "above {}"),
    "below": ("below {}", "{} or more"),
    "equals": ("exactly {}", "other than {}"),
}
_SAME = {
    "gpus": ("the same on all cards of a node", "it differs between the cards of a node"),
    "nodes": ("the same on all nodes", "it differs between nodes"),
}
SPREADS = {"gpus": "cards", "runs": "runs", "nodes": "nodes"}


def reference_words(reference: str) -> str:
    return _REFERENCES.get(reference, f"its value in {reference.replace('_', ' ')}")


def describe_spread(criteria: Criteria) -> str:
    spread = criteria.spread
    return f"{SPREADS[spread.between]} within {spread.at_most} of each other" if spread else ""


def demanded(rule: Requirement) -> list[str]:
    """All of these must hold of its values."""
    if _allows_none(rule, rule):
        return ["none allowed"]
    phrases = _bounds(rule, rule, is_broken=False)
    if word := _word(rule):
        phrases.append(_must_be(rule, word))
    if rule.version_at_least:
        phrases.append(f"version {rule.version_at_least} or newer")
    if rule.version_below:
        phrases.append(f"older than version {rule.version_below}")
    if rule.one_of:
        phrases.append(f"must be {_quoted(rule, rule.one_of)}")
    if rule.none_of:
        phrases.append(f"must not be {_quoted(rule, rule.none_of)}")
    if rule.same:
        phrases.append(_SAME[rule.same][0])
    return phrases


def warned_of(rule: Requirement, warn: Criteria) -> Iterator[str]:
    """Any of these gives a warning."""
    if _allows_none(rule, warn):
        yield "there is any"
    else:
        yield from _bounds(rule, warn, is_broken=True)
    if word := _word(warn):
        yield f"it is not {_quoted(rule, [word])}"
    if warn.version_at_least:
        yield f"older than version {warn.version_at_least}"
    if warn.version_below:
        yield f"version {warn.version_below} or newer"
    if warn.one_of:
        yield f"it is not {_quoted(rule, warn.one_of)}"
    if warn.none_of:
        yield f"it is {_quoted(rule, warn.none_of)}"
    if warn.same:
        yield _SAME[warn.same][1]
    if warn.spread:
        yield f"{SPREADS[warn.spread.between]} differ by more than {warn.spread.at_most}"


def _word(criteria: Criteria) -> str | None:
    """`equals`, unless it is an amount. A code such as 0x74a1 is none."""
    is_a_code = re.match(r"(?i)0x[0-9a-f]", criteria.equals or "")
    return criteria.equals if is_a_code or "equals" not in criteria.bounds else None


def _bounds(rule: Requirement, criteria: Criteria, *, is_broken: bool) -> list[str]:
    amounts = {
        key: str(bound).replace("degC", "°C")
        for key, bound in criteria.bounds.items()
        if key != "equals" or not _word(criteria)
    }
    if amounts and rule.relative_to:
        amounts[list(amounts)[-1]] += f" of {reference_words(rule.relative_to)}"
    return [_BOUNDS[key][is_broken].format(amount) for key, amount in amounts.items()]


def _allows_none(rule: Requirement, criteria: Criteria) -> bool:
    is_a_tally = rule.statistic == "count" or metric_named(rule.metric).kind is Kind.COUNTER
    has_more = criteria.names_values or criteria.same or _word(criteria) or rule.across
    if has_more or not is_a_tally or [*criteria.bounds] not in (["at_most"], ["equals"]):
        return False
    return all(bound.amount == 0 for bound in criteria.bounds.values())


def _must_be(rule: Requirement, word: str) -> str:
    if rule.is_attested:
        return f"the answer must be “{word}”"
    if word.lower() == "pass":
        return "must pass"
    if word.lower() in ("true", "false"):
        is_wanted = plain_word(word) == "true"
        if rule.metric.endswith(("enabled", "autonegotiation")):
            return "must be switched on" if is_wanted else "must be switched off"
        return "must always be the case" if is_wanted else "must never occur"
    return f"must be {_quoted(rule, [word])}"


def _quoted(rule: Requirement, values: Sequence[str]) -> str:
    return listing([f"“{value_words(rule.metric, value)}”" for value in values])
