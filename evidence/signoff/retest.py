"""A closure condition: rules in the plan's language, over runs made after the decision."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol, TypeVar

from evidence.documents.model import document_from
from evidence.errors import InvalidDocument
from evidence.plan.burn_in import is_of_the_cluster
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription
from evidence.runs.record import Admitted, Agreed, CarryOver, Record, RunEntry


class _Described(Protocol):
    @property
    def description(self) -> RunDescription: ...


AnyRun = TypeVar("AnyRun", bound=_Described)


def closure_plan(
    plan: Plan, rule: Mapping[str, Any], nodes: Sequence[str], later: Collection[str] = ()
) -> Plan:
    """The agreed plan cut down to one rule, and to these nodes unless none are given.

    The nodes of `later` tranches are not there to be compared with.
    """
    whole = plan.as_json()
    kept = {
        key: whole[key]
        for key in ("system", "stages", "order", "patterns", "analyses", "references")
        if key in whole
    }
    rule = {key: value for key, value in rule.items() if key != "artifact"}
    single = document_from(Plan, {"title": "Retest", **kept, "requirements": [rule]})
    if not nodes:
        return single
    (requirement,), document = single.requirements, single.as_json()
    for stage in single.stages_of(requirement):
        agreed = single.nodes_in(stage)
        own = [node for node in nodes if not agreed.names or node in agreed.names]
        if requirement.each == "run" and len(own) < agreed.count:
            raise InvalidDocument(f"One run of stage {stage} takes all its nodes. Retest them all.")
        if is_of_the_cluster(requirement) and len(own) < agreed.count:
            raise InvalidDocument(
                f"That figure of stage {stage} is of all its nodes. Retest them all."
            )
        present = agreed.count - sum(node in later for node in agreed.names)
        if any(level.same == "nodes" for level in requirement.levels) and len(own) < present:
            raise InvalidDocument(
                f"Stage {stage} holds its nodes against each other. Retest them all."
            )
        if own:
            pairs = [pair for pair in single.stages[stage].planned_pairs if {*pair} <= {*own}]
            document["stages"][stage] |= {"nodes": own, "pairs": {}}
            for src, dst in pairs:
                document["stages"][stage]["pairs"].setdefault(src, []).append(dst)
    return document_from(Plan, document)


def retest_runs(
    plan: Plan, runs: Iterable[AnyRun], record: Record, since: datetime
) -> list[AnyRun]:
    """Every run of its stages on its nodes since the decision. Nobody picks the good ones."""
    (rule,) = plan.requirements
    stages = {name for name in plan.stages if name in (*plan.stages_of(rule), rule.relative_to)}
    derived = (plan.analysis_of(rule.metric, stage) for stage in tuple(stages))
    stages |= {
        one.reference for one in derived if one and one.reference and one.reference in plan.stages
    }

    def belongs(run: RunDescription) -> bool:
        if run.stage not in stages or run.start < since:
            return False
        named = plan.nodes_in(run.stage).names
        hosts = (*run.hosts, run.labels.get("src", ""), run.labels.get("dst", ""))
        return not named or any(plan.host_names.spelt(host) in named for host in hosts)

    return [run for run in runs if belongs(record.filed(run.description))]


def retest_record(record: Record, run_ids: set[str]) -> Record:
    """What the parties decided about these runs. A later plan version changes no condition."""
    entries = (
        entry
        for entry in record.entries
        if not isinstance(entry, Admitted | Agreed | CarryOver)
        and (not isinstance(entry, RunEntry) or entry.run in run_ids)
    )
    return Record.model_validate({"entries": [entry.as_json() for entry in entries]})
