"""What has happened to one node: its runs, earlier failures, repairs and findings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from acceptance.fleet.models import Maintenance
from acceptance.fleet.nodes.problems import Examined
from acceptance.review.models import Decision, Finding
from acceptance.signing.models import Proposal
from acceptance.trials.models import Trial
from acceptance.trials.node_verdicts import Basis
from evidence.judging.evaluation import Evaluation, RunResult, UncountedFault
from evidence.plan.retelling import with_names
from evidence.runs.record import Repair

_MOST_RUNS, _MOST_FINDINGS = 100, 30


@dataclass(frozen=True)
class PastRun:
    basis: Basis
    result: RunResult
    started_at: datetime
    #: The titles of the requirements that the node fails through it.
    broke: list[str]
    #: What it showed on this node, if it does not count.
    faults: list[UncountedFault]
    #: Why it does not count for this node. Empty if it does.
    set_aside: str


@dataclass(frozen=True)
class History:
    #: The latest first.
    runs: list[PastRun]
    repairs: list[Repair]
    maintenance: list[Maintenance]
    findings: list[Finding]
    #: The failures of rounds that no longer give the node its verdict.
    in_earlier_rounds: list[Finding]

    @property
    def earlier_failures(self) -> list[PastRun]:
        return [run for run in self.runs if run.faults]

    @property
    def past(self) -> list[tuple[datetime, str, object]]:
        """Failures and what was done about them, each with its time and kind."""
        events = [
            *((run.started_at, "run", run) for run in self.earlier_failures),
            *((one.trial.round.opens_at, "round", one) for one in self.in_earlier_rounds),
            *((one.at, "repair", one) for one in self.repairs),
            *((one.at, "maintenance", one) for one in self.maintenance),
        ]
        return sorted(events, key=lambda event: event[0], reverse=True)


def history_of(trial: Trial, examined: Examined) -> History:
    node, family = examined.node, trial.parent or trial
    runs = [run for basis, result in examined.results for run in _runs(basis, result, examined)]
    runs.sort(key=lambda run: run.started_at, reverse=True)
    findings = Finding.objects.filter(Q(trial=family) | Q(trial__parent=family))
    findings = findings.select_related("trial__round").defer("particulars").order_by("-id")
    own = [one for one in findings if node in one.nodes]
    present = {family.id, *(basis.trial.id for basis, _ in examined.results)}
    earlier = [
        one
        for one in own
        if one.trial_id not in present and one.kind == Finding.Kind.FAILURE
        if trial.parent is None or one.trial.round.opens_at < trial.round.opens_at
    ]
    return History(
        # No failure falls off the end.
        runs=[run for place, run in enumerate(runs) if place < _MOST_RUNS or run.faults],
        repairs=examined.repairs,
        maintenance=[one for one in family.maintenance.all() if node in one.nodes],
        findings=[one for one in own if one.trial_id in present][:_MOST_FINDINGS],
        in_earlier_rounds=earlier,
    )


def decision_on(trial: Trial, node: str) -> Decision | None:
    """The latest that both parties signed and that covers the node."""
    signed = trial.decisions.filter(proposal__state=Proposal.State.AGREED)
    signed = signed.select_related("proposal", "evaluation")
    signed = signed.defer(*(f"evaluation__{name}" for name in ("evidence", "record", "outcome")))
    return next((one for one in signed.reverse() if node in one.outcomes), None)


def _runs(basis: Basis, result: Evaluation, examined: Examined) -> Iterator[PastRun]:
    node = examined.node
    broke: dict[str, dict[str, None]] = defaultdict(dict)
    for check in (one for one in examined.checks if one.basis is basis):
        for row in check.row.result.failed if check.row.result else ():
            for name in row.runs if node in row.nodes else ():
                broke[name][check.row.title] = None
    faults: dict[str | None, list[UncountedFault]] = defaultdict(list)
    for fault in (one for one in result.uncounted_faults if node in one.nodes):
        faults[fault.run].append(fault)
    own = {run.id: run for run in result.runs if node in run.nodes}
    for name, started_at in basis.trial.runs.filter(name__in=own).values_list("name", "started_at"):
        run = own[name]
        set_aside = "" if run.counted else with_names(run.why, basis.trial.judged_plan)
        if node in run.repaired:
            set_aside = set_aside or "The node was repaired since."
        yield PastRun(basis, run, started_at, list(broke[name]), faults[name], set_aside)
