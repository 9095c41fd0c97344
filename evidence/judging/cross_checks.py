"""What only all runs together show: a result that counts twice, and a run or entry astray."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from evidence.admission.admitted import Result
from evidence.doubts import Doubt, Reason
from evidence.hosts import HostNames, name_some
from evidence.judging.counted_runs import CountedRun, repaired_nodes
from evidence.judging.coverage import count_repeats, delivered_nodes
from evidence.judging.earlier_runs import EarlierRuns
from evidence.metrics import family
from evidence.plan.schema import Plan
from evidence.runs.record import Admitted, Record, Repair, RunEntry
from evidence.runs.recording import Link, breaks_in


def doubt_shared_results(
    plan: Plan, runs: Sequence[CountedRun], baseline: Sequence[CountedRun]
) -> None:
    """A result counts for the first run that holds it, whether or not that one is judged."""
    holders: dict[str, list[tuple[CountedRun, Result]]] = defaultdict(list)
    accepted = {id(run) for run in baseline}
    asked = _asked_families(plan)
    named = HostNames(() if plan.system.nodes.names else delivered_nodes(plan, runs))
    # A run that was botched, and entered again as it should have been, gives way.
    for run in (*baseline, *sorted(runs, key=lambda run: not run.judged and not _is_early(run))):
        for result in run.measured.results:
            if others := list(filter(None, map(named.find, result.aliases))):
                what = (
                    f"{result.source.path} is from {others[0]}, not from {name_some(result.nodes)}"
                )
                run.doubts.append(Doubt(Reason.ANOTHER_NODE, what, result.nodes, result.source))
            elif result.fingerprint:
                earlier = holders[result.fingerprint]
                taken = (one for one in earlier if _is_taken(*one, run, result, asked))
                first = next(taken, None)
                if first and id(run) not in accepted:
                    whose = "the baseline's run" if id(first[0]) in accepted else "run"
                    what = f"{result.source.path} holds the same result as {whose} {first[0].id}"
                    run.doubts.append(
                        Doubt(Reason.COUNTED_TWICE, what, result.nodes, result.source)
                    )
                earlier.append((run, result))


def _is_early(run: CountedRun) -> bool:
    return run.state in ("superseded", "before_agreement", "replaced")


def _asked_families(plan: Plan) -> dict[str, set[str]]:
    """Of each stage whose figures come straight from its outputs, with no analysis between."""
    asked: dict[str, set[str]] = {stage: set() for stage in plan.stages}
    for rule in plan.requirements:
        for stage in asked.keys() & {*plan.stages_of(rule), rule.relative_to}:
            asked[stage].add(family(rule.metric))
    analysed = {stage for one in plan.analyses for stage in (one.stage, one.reference)}
    return {stage: families for stage, families in asked.items() if stage not in analysed}


def _is_taken(
    holder: CountedRun, held: Result, run: CountedRun, result: Result, asked: dict[str, set[str]]
) -> bool:
    headings = zip(held.heading, result.heading, strict=True)
    if holder is run or any(one and other and one != other for one, other in headings):
        return False
    if set(held.nodes) != set(result.nodes):
        return True
    # One terminal log may serve two stages, each with its own command's output.
    if holder.stage != run.stage and any(
        stage in asked and asked[stage].isdisjoint(result.families)
        for stage in (holder.stage, run.stage)
    ):
        return False
    # Under another `timezone`, the same times would be another stretch.
    if holder.measured.uptimes and run.measured.uptimes and _differ_in_zone(holder, run):
        return True
    # Each run takes its own stretch of a timed log, and runs that overlap are one repeat anyway.
    return result.has_untimed and not (holder.stage == run.stage and _overlap(holder, run))


def _differ_in_zone(first: CountedRun, second: CountedRun) -> bool:
    moment = first.measured.run.start
    return (
        len({moment.astimezone(one.measured.run.zone).utcoffset() for one in (first, second)}) > 1
    )


def _overlap(first: CountedRun, second: CountedRun) -> bool:
    return count_repeats([first, second]) == 1


def own_baselines(runs: Sequence[CountedRun], baseline: Sequence[CountedRun]) -> Iterator[Doubt]:
    """A run is never its own baseline."""
    accepted: dict[str, list[CountedRun]] = defaultdict(list)
    for run in (run for run in baseline if run.judged):
        for node in run.nodes:
            accepted[node].append(run)
    for run in (run for run in runs if run.judged):
        twins = {id(one): one for node in run.nodes for one in accepted.get(node, ())}.values()
        for twin in (one for one in twins if _overlap(one, run)):
            what = f"run {run.id} is the baseline's run {twin.id}, or ran at the same time"
            nodes = tuple(sorted(set(run.nodes) & set(twin.nodes)))
            yield Doubt(Reason.NO_REFERENCE, what, nodes, remedy="Add a later run")


def unmatched_entries(plan: Plan, runs: Sequence[CountedRun], record: Record) -> list[Doubt]:
    """A repair that matches nothing puts the earlier runs in doubt. An absent run could be any."""
    known = {*plan.system.nodes.names, *(node for run in runs for node in run.measured.nodes)}
    for repair in record.all(Repair):
        nodes = set(repaired_nodes(plan, repair))
        stages = sorted(set(repair.stages) - {"all", *plan.stages})
        if unknown := [f"`{name}`" for name in (*sorted(nodes - known), *stages)]:
            what = f"the record has a repair for {name_some(unknown)}, which the plan does not know"
            for run in runs:
                touched = tuple(n for n in run.measured.nodes if n in nodes or nodes - known)
                fits = stages or repair.covers(run.stage)
                if touched and fits and run.measured.run.start < repair.at:
                    run.doubts.append(Doubt(Reason.UNMATCHED_RECORD, what, touched))
    named = record.runs(RunEntry) | {one.run for one in record.all(Admitted) if one.run}
    if absent := sorted(named - {run.id for run in runs}):
        what = f"the record speaks of runs that are not here: {name_some(absent)}"
        return [Doubt(Reason.UNMATCHED_RECORD, what, delivered_nodes(plan, runs))]
    return []


def starts_of(runs: Sequence[CountedRun]) -> dict[Link, datetime]:
    return {link: run.measured.run.start for run in runs for link in run.measured.links}


def is_numbered_whole(runs: Sequence[CountedRun]) -> bool:
    """Then `missing_runs` finds nothing in any stage."""
    return not any(breaks_in(link for run in runs for link in run.measured.links))


def missing_runs(
    plan: Plan,
    starts: Mapping[Link, datetime],
    record: Record,
    stage: str,
    since: datetime | None = None,
    earlier: EarlierRuns | None = None,
) -> Iterator[Doubt]:
    """Runs that an agent numbered and that are not here. Any of them may have failed this stage."""
    counts_from = since or record.counts_from(stage)
    repairs = [one for one in record.all(Repair) if one.covers(stage)]
    remedy = (
        "Send it with `rackproof-agent upload`. If it is lost, agree a repair of the node and "
        "repeat its stages"
    )
    for link, what in breaks_in(starts):
        node, started = plan.host_names.spelt(link.node), starts[link]
        # What is missing began before the next run. It would not have counted either.
        is_admitted = earlier is not None and earlier.covers(stage, node)
        is_past = (counts_from and started < counts_from and not is_admitted) or any(
            one.at > started and node in repaired_nodes(plan, one) for one in repairs
        )
        if not is_past:
            yield Doubt(Reason.MISSING_RUN, what, (node,), remedy=remedy)
