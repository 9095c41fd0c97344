"""The engine's sentences are stored and signed with ids in them. A report prints names instead."""

import re

from evidence.plan import wording
from evidence.plan.schema import Plan

_ID = re.compile(r"\b([Ss]tages? )([\w.-]*\w)|(?<![\w./-])([a-z_]+(?:\.[a-z_0-9]+)+)(?![\w/-])")


def with_names(sentence: str, plan: Plan) -> str:
    """Only ids that the plan has are replaced, so a file's name or a number stays as it is."""

    def name(found: re.Match[str]) -> str:
        lead, stage, metric = found.groups()
        if stage in plan.stages:
            return f"{lead}“{wording.stage_title(stage)}”"
        if metric and any(rule.metric == metric for rule in plan.requirements):
            return wording.metric_title(metric)
        return found[0]

    return re.sub(r"`([^`\n]*)`", r"“\1”", _ID.sub(name, sentence))
