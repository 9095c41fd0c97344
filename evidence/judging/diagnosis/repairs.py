"""A culprit keeps its stage from passing until it is repaired, whatever becomes of the runs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evidence.doubts import Doubt, Reason
from evidence.judging.counted_runs import CountedRun, repaired_nodes
from evidence.judging.diagnosis.results import Culprit, Kind, Search
from evidence.judging.requirement import Trial
from evidence.runs.record import Repair


def with_repairs(
    trial: Trial, stage: str, culprits: Sequence[Culprit], runs: Sequence[CountedRun]
) -> list[Culprit]:
    """`runs` hold those that show the culprits of one search."""
    starts = {run.id: run.measured.run.start for run in runs}
    repairs = [one for one in trial.record.all(Repair) if one.covers(stage)]
    counts_from = trial.record.counts_from(stage)
    admitted = {node for run in trial.runs_in[stage] if run.admitted for node in run.measured.nodes}
    bad_nodes = {one.name for one in culprits if one.kind is Kind.NODE}
    found = []
    for culprit in culprits:
        last_shown = max(starts[name] for name in culprit.runs)
        # The record knows only nodes. A bad node's own repair says nothing of its rack's uplink.
        places = [node for node in culprit.nodes if node not in bad_nodes] or list(culprit.nodes)
        later = (one for one in repairs if one.at > last_shown)
        mended = {node for one in later for node in repaired_nodes(trial.plan, one)}
        repaired = tuple(node for node in places if node in mended)
        # A failure from before the agreement would not count either.
        is_early = counts_from and last_shown < counts_from and admitted.isdisjoint(culprit.nodes)
        awaited = "" if repaired or is_early else places[0]
        found.append(culprit.model_copy(update={"repaired": repaired, "repair_on": awaited}))
    return found


def doubts_on_culprits(searches: Iterable[Search]) -> dict[str, list[Doubt]]:
    """By stage."""
    doubts: dict[str, list[Doubt]] = defaultdict(list)
    for search in searches:
        for culprit in search.unrepaired:
            what = f"the search in stage {search.stage} points to {culprit.name}"
            remedy = ""
            if culprit.kind is not Kind.NODE:
                remedy = (
                    "Mend it, record the repair for this stage on one of its servers, such as "
                    f"{culprit.repair_on}, and repeat the stage"
                )
            words = f"{what}, and no later repair of it is on record"
            doubt = Doubt(Reason.UNREPAIRED_CULPRIT, words, culprit.nodes, remedy=remedy)
            if doubt not in doubts[search.stage]:
                doubts[search.stage].append(doubt)
    return dict(doubts)
