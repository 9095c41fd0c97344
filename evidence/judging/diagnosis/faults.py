"""What a search's runs add to the faults that do not count, and whose those faults are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evidence.hosts import name_some
from evidence.judging.counted_runs import CountedRun
from evidence.judging.diagnosis.results import Culprit, Outcome, Search, SearchTest
from evidence.judging.evaluation import UncountedFault
from evidence.judging.requirement import Trial
from evidence.metrics import metric_named


def with_searches(
    trial: Trial, faults: Sequence[UncountedFault], searches: Sequence[Search]
) -> list[UncountedFault]:
    """Every bad test is listed, but for a slow one that only repeats what is on record."""
    if not searches:
        return list(faults)
    runs = {run.id: run for run in trial.runs}
    by_run: dict[str | None, list[UncountedFault]] = defaultdict(list)
    for fault in faults:
        by_run[fault.run].append(fault)
    for search in (one for one in searches if one.test_count):
        for test in (*filter(None, [search.origin]), *search.tests):
            if not runs[test.run].judged:
                by_run[test.run] = list(_of_test(trial, search, test, runs, by_run[test.run]))
    return [fault for own in by_run.values() for fault in own]


def _of_test(
    trial: Trial,
    search: Search,
    test: SearchTest,
    runs: dict[str, CountedRun],
    faults: Sequence[UncountedFault],
) -> Iterator[UncountedFault]:
    rules = [rule for rule in trial.plan.requirements if rule.each == "run"]
    joint = {"", *(rule.id for rule in rules)}
    bounds = {rule.id for rule in rules if not metric_named(rule.metric).reports_faults}
    culprits = [one for one in search.culprits if one.name in test.explained_by]
    is_a_part = len(test.nodes) < len(trial.nodes_in[search.stage])
    is_on_record = is_a_part and search.went_badly and test.outcome is Outcome.SLOW and culprits
    # A bound that is meant for the whole cluster says little of a group of its nodes.
    is_no_measure = test.outcome in (Outcome.GOOD, Outcome.UNMATCHED) or (
        test.outcome is Outcome.NOT_RUN and search.went_badly
    )
    if is_on_record or (is_a_part and is_no_measure):
        faults = [one for one in faults if one.requirement not in bounds]
    is_told = any(one.requirement in joint for one in faults)
    if test.outcome.is_bad and not (is_told or is_on_record):
        faults = [*faults, _bad_ending(test, runs[test.run])]
    for fault in faults:
        is_joint = fault.requirement in joint and set(fault.nodes) == set(test.nodes)
        yield _laid_to(culprits, fault) if culprits and is_joint else fault


def _bad_ending(test: SearchTest, run: CountedRun) -> UncountedFault:
    why = test.why or f"It reached {test.percent or 0:.0f} % of similar groups' speed."
    return UncountedFault(
        run=run.id,
        requirement="",
        title="The test itself",
        criterion="It ends well, and is not slow",
        message=f"The test of {name_some(test.nodes)} {test.outcome.verb}. {why}",
        nodes=test.nodes,
        runs=(run.id,),
        why=run.why,
        repaired=tuple(sorted(run.mended)),
    )


def _laid_to(culprits: Sequence[Culprit], fault: UncountedFault) -> UncountedFault:
    """The other nodes only ran beside them."""
    names = tuple(one.name for one in culprits)
    theirs = {node for one in culprits for node in one.nodes}
    repaired = [node for one in culprits for node in one.repaired]
    changed = {
        "message": f"{fault.message.rstrip('.')}. The search points to {name_some(names)}.",
        "nodes": tuple(node for node in fault.nodes if node in theirs),
        "culprits": names,
        "repaired": tuple(repaired) if all(one.repaired for one in culprits) else (),
    }
    return fault.model_copy(update=changed)
