"""The engine's sentences are stored and signed with ids in them. People are shown names instead."""

import re

from evidence.plan import wording
from evidence.plan.label_words import label_name, spelt_out
from evidence.plan.schema import Plan

_ID = re.compile(
    r"“[^“”\n]*”"  # what is quoted stays as it is
    r"|`(?P<typed>[^`\n]*)`"
    r"|(?P<lead>\b[Ss]tages? )(?P<stage>[\w.-]*\w)"
    r"|(?P<asked>no file reports )?(?<![\w./-])(?P<metric>[a-z]\w*(?:\.\w+)+)(?![\w/:-])"
    r"|(?<![\w./-])(?P<label>size_bytes|link_layer|placement|cause|reason) "
    r"(?P<value>\w+)(?![\w/-])"
)
#: Keys that a sentence asks for. Whoever writes a file needs the key, and the others its meaning.
_KEYS = {
    "timezone": "time zone",
    "gpus": "list of cards",
    "gpus_per_node": "number of cards in a node",
    "src": "sender",
    "dst": "receiver",
    "where": "choice of readings",
    "partitions": "groups of like hardware",
}


def with_names(sentence: str, plan: Plan | None) -> str:
    """Only known ids are replaced, so a file's name, a command or a number stays as it is."""

    def is_a_metric(text: str) -> bool:
        own = (rule.metric for rule in plan.requirements) if plan else ()
        return wording.is_known_metric(text) or text in own

    def name(found: re.Match[str]) -> str:
        typed, stage, metric = found["typed"], found["stage"], found["metric"]
        if typed in _KEYS:
            return f"{_KEYS[typed]} (“{typed}”)"
        if typed is not None:
            return wording.title_and_id(typed) if is_a_metric(typed) else f"“{typed}”"
        if plan and stage in plan.stages:
            return f"{found['lead']}“{wording.stage_title(stage)}”"
        if metric and is_a_metric(metric):
            if found["asked"]:  # a table that supplies it must give the id
                return found["asked"] + wording.title_and_id(metric)
            return f"“{wording.metric_title(metric)}”"
        if found["label"]:
            return f"{label_name(found['label'])} {spelt_out(found['value'])}"
        return found[0]

    return _ID.sub(name, sentence)


def plainly_quoted(message: str) -> str:
    """For an error about what someone typed, whose keys and ids must stay."""
    return re.sub(r"`([^`\n]*)`", r"“\1”", message)
