"""Reduces an admitted run to everything that a verdict needs of it."""

from collections.abc import Iterator

from evidence.admission.admitted import AdmittedRun
from evidence.measuring import facts
from evidence.measuring.burn_in.gathering import uptimes_of
from evidence.measuring.burn_in.loads import with_loads
from evidence.measuring.burn_in.tallies import measure_in_a_window
from evidence.measuring.cabling.gathering import wiring_of
from evidence.measuring.cabling.ports import Wiring
from evidence.measuring.derived import with_derived
from evidence.measuring.measure import measure_requirement
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.validity import LOAD
from evidence.measuring.workload.gathering import inputs_of
from evidence.measuring.workload.inputs import Inputs
from evidence.metrics import Kind, metric_named
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan


def measure_run(plan: Plan, run: AdmittedRun) -> MeasuredRun:
    name = run.description.stage
    stage = plan.stages.get(name)
    rules = [r for r in plan.requirements if stage and name in (*plan.stages_of(r), r.relative_to)]
    if stage and run.description.diagnosis:
        rules += [
            one for one in plan.requirements if applies_to_any_diagnosis(one) and one not in rules
        ]
    found = tuple(facts.facts(run, facts.JUDGED))
    asked = {rule.metric for rule in rules}
    uptimes = uptimes_of(plan, run) if stage and stage.window else ()
    if uptimes and LOAD in asked:
        uptimes = with_loads(plan, run, uptimes)
    run = with_derived(plan, run, asked, found, uptimes)
    if uptimes:
        measurements = {rule.id: measure_in_a_window(plan, rule, run, uptimes) for rule in rules}
    else:
        measurements = {rule.id: measure_requirement(plan, rule, run) for rule in rules}
    return MeasuredRun(
        run=run.description,
        folder=run.folder,
        nodes=run.nodes,
        files=run.files,
        cards={node: tuple(cards) for node, cards in run.cards.items()},
        rank_counts=tuple(sorted(set(_rank_counts(run)))),
        measurements=measurements,
        other_configuration=run.other_configuration,
        results=run.results,
        links=run.links,
        facts=found,
        workload=inputs_of(plan, run) if stage else Inputs(),
        wiring=wiring_of(plan, run) if CABLE_STATUS in asked else Wiring(),
        uptimes=uptimes,
        configuration=facts.configuration_of(run),
    )


def applies_to_any_diagnosis(rule: Requirement) -> bool:
    """A node's Xids, say. A diagnosis is searched for them, whichever stage forbids them."""
    is_an_event = metric_named(rule.metric).kind is Kind.EVENT and not rule.needs_some
    return is_an_event and rule.statistic == "count" and rule.each != "run" and not rule.relative_to


def _rank_counts(run: AdmittedRun) -> Iterator[int]:
    """Ranks that ran as separate groups did not work together."""
    for metric in {m for output in run.outputs for m in output.metrics if m.endswith(".ranks")}:
        for readings in run.pieces(metric, frozenset()):
            if (output := readings.origins[0].output).snapshot or output.objection:
                continue
            for count, groups in zip(
                readings.numbers.tolist(), readings.label("groups"), strict=True
            ):
                if count.is_integer():
                    yield int(count) // (
                        max(int(groups), 1) if groups and groups.isdecimal() else 1
                    )
