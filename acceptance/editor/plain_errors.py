"""The schema's errors for a person who used a form. They name its labels, and not the keys."""

import re
from collections.abc import Mapping, Sequence

from evidence.plan import wording

#: Whole messages that tell how to write YAML.
_REWORDED = {
    r"a mandatory requirement needs a bound .*": (
        "a mandatory requirement needs a limit. Give it one, or only report it."
    ),
    r"an informational requirement takes .*": (
        "a requirement that is only reported takes no limit and no source."
    ),
    r"say where the threshold comes from .*": "say where the threshold comes from.",
    r"`warn` needs a bound.*": "a warning needs a limit, such as at least 550 TFLOP/s.",
    r"`warn` must be stricter .*": "a warning must be stricter than the limit that fails.",
    r"`equals: (.*)` is no number.*": r"“\1” is no number, so it goes with no other limit.",
    r"with `relative_to`, bounds .*": (
        "where one limit is a percentage of something, all must be percentages, such as 95 %."
    ),
    r"the bounds of a `statistic: share` .*": "a share's limits are percentages, such as 95 %.",
    r"percentiles cannot be averaged .*": "percentiles cannot be averaged. Take the highest.",
    r"say how to tell it: .*": "choose its format, or give file names such as dmesg*.",
    r"write `\{count.*": "give the number of nodes, or name them.",
    r"expected node names, or a number .*": "expected node names, or a number of nodes.",
    r"(.*)has no value\. Fill it in or remove it\.": r"\1is still blank.",
    r" can be chosen only by .*": " can be chosen only by kind of port, device and node.",
    r"to be withheld it needs .*": "to be withheld it needs file names, which tell it unread.",
    r"`version_at_least` is not older .*": "its oldest version is too new, so nothing can pass.",
    r"a spread between gpus": "a spread between cards",
    r"`(\w+)` has no value\. Fill it in\.": r"`\1` is still blank.",
    r"^is required\.": "this is required.",
}
_PARTS = {
    "requirements": "Requirement",
    "stages": "Stage",
    "artifacts": "Artifact",
    "analyses": "Analysis",
    "schedules": "Schedule",
    "tranches": "Tranche",
    "patterns": "Line pattern",
    "references": "Reference table",
}
_KNOWN_STAGE = re.compile(r"(?<!unknown )\bstage `([^`]+)`")
_ANALYSIS = re.compile(rf" of ({'|'.join(wording.ANALYSES)})\.$")
_PLACE = re.compile(r"([a-z_]+(?: › [^:`]+)?): (.*)", re.DOTALL)


def split(problem: str) -> tuple[list[str], str]:
    """The way to the value that is wrong, and what is wrong with it."""
    found = _PLACE.fullmatch(problem)
    return (found[1].split(" › "), found[2]) if found else ([], problem)


def in_words(message: str, labels: Mapping[str, str]) -> str:
    """`labels` are those of the form's fields, by their keys."""
    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    message = _KNOWN_STAGE.sub(lambda found: f"stage {wording.stage_title(found[1])}", message)
    message = _ANALYSIS.sub(lambda found: f" of “{wording.ANALYSES[found[1]]}”.", message)
    if " is not one of '" in message:
        message = re.sub(r"'(\w+)'", lambda found: found[1].replace("_", " "), message)
    message = re.sub(r"`([^`]*)`|(?<![\w`])[a-z]+\.[a-z_]+\b", lambda m: _named(m, labels), message)
    message = re.sub(r"\bbound(s?)\b", r"limit\1", message)
    return wording.capital(message)


def with_place(problem: str, labels: Mapping[str, str]) -> str:
    """For one that stands beside no field: "Requirement T-1, Above: …"."""
    place, message = split(problem)
    return ": ".join(filter(None, (place_in_words(place, labels), in_words(message, labels))))


def place_in_words(place: Sequence[str], labels: Mapping[str, str]) -> str:
    names = [labels.get(key) or wording.capital(wording.key_name(key)) for key in place]
    if place[1:] and place[0] in _PARTS:
        name = wording.stage_title(place[1]) if place[0] == "stages" else place[1]
        names[:2] = [f"{_PARTS[place[0]]} {name.removeprefix('item ')}"]
    return ", ".join(names)


def _named(found: re.Match[str], labels: Mapping[str, str]) -> str:
    text = found[0].strip("`")
    key, _, value = text.partition(": ")
    if wording.is_known_metric(text):
        return f"“{wording.metric_title(text)}”"
    if found[1] is None:
        return text
    if key not in labels:
        return f"“{text}”"
    return f"“{labels[key]}: {wording.value_name(key, value)}”" if value else f"“{labels[key]}”"
