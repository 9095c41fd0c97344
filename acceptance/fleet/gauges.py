"""A trial's present state as Prometheus gauges."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from acceptance.fleet.services.surveys import SURVEY
from acceptance.review.rounds import is_made_good, standing_culprits
from acceptance.trials.models import Evaluation, Trial
from evidence.judging.evaluation import Verdict

_HELP = {
    "verdict": "1 for the verdict of the trial, or of each schedule's latest round that has one",
    "verdict_behind": "Whether evidence waits to be judged. No pass is shown meanwhile",
    "node_passes": "Whether the node passes there",
    "round_missed": "Whether the schedule's last closed round had no run",
    "round_absent_nodes": "Nodes that its last closed round lacked results from",
    "round_due_timestamp_seconds": "When its newest round is due",
    "partition_median": "The median of a measure, in its unit",
    "partition_worst": "The worst device's value",
    "partition_outliers": "Devices that failed or lie far from the median",
    "drifting_devices": "Devices with a step or decline that has not ended",
}


class Gauges(Collector):
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        #: The nodes that a search in some round has blamed. A later round does not clear them.
        self._blamed = {node for one in standing_culprits(trial) for node in one.nodes}
        self._families = {n: GaugeMetricFamily(f"rackproof_{n}", text) for n, text in _HELP.items()}

    def _set(self, name: str, value: float, **labels: str) -> None:
        labels = {"trial": str(self._trial.id), **labels}
        self._families[name].add_sample(f"rackproof_{name}", labels, float(value))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        trial = self._trial
        if not trial.is_scheduled:
            self._verdict(trial.evaluation, "", trial.is_evaluating)
        for name in (schedule.id for schedule in trial.schedules):
            rounds = trial.rounds.filter(schedule=name)
            if newest := rounds.last():
                self._set("round_due_timestamp_seconds", newest.due_at.timestamp(), schedule=name)
            if closed := rounds.exclude(closed_at=None).last():
                self._set("round_missed", closed.was_missed, schedule=name)
                self._set("round_absent_nodes", len(closed.absent), schedule=name)
            settled = rounds.settled().last()
            latest = settled.trial.evaluation if settled and not is_made_good(settled) else None
            self._verdict(latest, name, rounds.behind().exists())
        for survey in map(SURVEY.validate_json, trial.fleet_views.values_list("brief", flat=True)):
            own = survey.measure
            for one in survey.partitions:
                labels = {"measure": own.key, "title": own.title, "partition": one.name}
                self._set("partition_median", one.median, **labels, unit=own.unit or "")
                self._set("partition_worst", one.worst.value or 0, **labels, unit=own.unit or "")
                self._set("partition_outliers", one.outlier_count, **labels)
        drifting = trial.drifts.filter(ended="").order_by().values("device").distinct()
        self._set("drifting_devices", drifting.count())
        yield from self._families.values()

    def _verdict(self, evaluation: Evaluation | None, schedule: str, is_behind: bool) -> None:
        """A pass is withheld while evidence waits to be judged. A failure stays."""
        self._set("verdict_behind", is_behind, schedule=schedule)
        if evaluation is None:
            return
        shown = Verdict(evaluation.verdict)
        if shown.passes and self._blamed:
            shown = Verdict.INSUFFICIENT
        for verdict in (one for one in Verdict if one not in (Verdict.INFO, Verdict.NOT_DELIVERED)):
            holds = shown is verdict and not (is_behind and verdict.passes)
            self._set("verdict", holds, schedule=schedule, verdict=verdict)
        for node, own in evaluation.brief.nodes.items():
            if not (is_behind and own.passes):
                passes = own.passes and node not in self._blamed
                self._set("node_passes", passes, schedule=schedule, node=node)
