"""Drift raises a finding and a notice. It ends if the device recovers, goes or is re-baselined."""

from collections import defaultdict
from datetime import datetime

import numpy as np
from django.urls import reverse

from acceptance.audit import services as audit
from acceptance.audit import topics
from acceptance.common import clock
from acceptance.fleet.models import Drift
from acceptance.review.models import Finding
from acceptance.trials.models import Trial
from acceptance.trials.services.trials import tell_both
from evidence.fleet.drift import drifts
from evidence.fleet.history import History
from evidence.fleet.sheets import Floats

_RECOVERED_ROUNDS, _MOST_TOLD = 4, 5


class Watch:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._standing: dict[tuple[str, str], list[Drift]] = defaultdict(list)
        for drift in trial.drifts.filter(ended=""):
            self._standing[drift.measure, drift.device].append(drift)
        self._drifting = {measure for measure, _ in self._standing}
        self._found: dict[tuple[str, str], list[Drift]] = defaultdict(list)
        self._ended: list[Drift] = []
        #: By stage and node, the time from which its history counts.
        self._afresh: dict[str, dict[str, datetime]] = defaultdict(dict)
        for one in trial.rebaselines.agreed().select_related("round"):
            for stage in one.round.stages:
                self._afresh[stage] |= dict.fromkeys(one.nodes, one.round.opens_at)

    def look_at(self, history: History) -> None:
        roster, measure, values = history.roster, history.measure, history.values.copy()
        starts: dict[int, datetime] = {}
        for node, start in self._afresh[measure.stage].items():
            for row in roster.rows_of_node.get(node, ()):
                values[row, : sum(time < start for time in history.times)] = np.nan
                starts[row] = max(start, starts.get(row, start))
        for row, device in enumerate(roster.devices) if measure.key in self._drifting else ():
            for drift in self._standing.get((measure.key, device.key), ()):
                is_afresh = row in starts and drift.since <= starts[row]
                drift.ended = _ending(
                    drift, history.values[row], bool(roster.present[row]), is_afresh
                )
                self._ended += [drift] * bool(drift.ended)
                # After a step it is watched at its new level. A decline is told only once.
                told = sum(time < drift.since for time in history.times)
                if not drift.ended:
                    values[row, : told if drift.kind == "step" else None] = np.nan
        for name in set(roster.partitions.tolist()):
            rows = np.flatnonzero(roster.present & (roster.partitions == name))
            for one in drifts(values[rows], measure.better) if len(rows) else ():
                device = roster.devices[rows[one.row]]
                self._found[measure.key, measure.title].append(
                    Drift(
                        trial=self._trial,
                        measure=measure.key,
                        device=device.key,
                        name=device.name,
                        nodes=list(device.nodes),
                        kind=one.kind,
                        since=history.times[one.since],
                        before=one.before,
                        after=one.after,
                        noise=one.noise,
                        found_at=clock.now(),
                    )
                )

    def report(self) -> None:
        """Call under the trial's lock."""
        trial = self._trial
        Drift.objects.bulk_update(self._ended, ["ended"], 500)
        for (key, title), found in self._found.items():
            known = set(trial.drifts.filter(measure=key).values_list("device", "since"))
            if new := [drift for drift in found if (drift.device, drift.since) not in known]:
                self._raise(key, title, new)
        for finding in trial.findings.filter(kind=Finding.Kind.DRIFT, resolved_at=None):
            if all(endings := set(finding.drifts.values_list("ended", flat=True))):
                finding.resolved_at, finding.resolution = clock.now(), " ".join(sorted(endings))
                finding.save()
                words = f"Closed {finding}. {finding.resolution}"
                audit.append(trial.id, "finding.resolved", None, words, finding=finding.number)

    def _raise(self, key: str, title: str, new: list[Drift]) -> None:
        """Devices that drift in one measure at about the same time share a finding."""
        trial, since = self._trial, min(drift.since for drift in new)
        earlier = trial.drifts.filter(measure=key, ended="", found_at__gte=since).last()
        finding = earlier.finding if earlier else Finding(trial=trial, kind=Finding.Kind.DRIFT)
        together = [*(finding.drifts.all() if earlier else ()), *new]
        more = len(together) - _MOST_TOLD
        finding.number = finding.number or trial.findings.count() + 1
        finding.title = f"Drift: {title}"
        finding.summary = " ".join(map(str, together[:_MOST_TOLD])) + f" And {more} more." * (
            more > 0
        )
        finding.nodes = list(dict.fromkeys(node for drift in together for node in drift.nodes))
        finding.save()
        for drift in new:
            drift.finding = finding
        Drift.objects.bulk_create(new, 500)
        words = f"{'Extended' if earlier else 'Raised'} {finding}: {finding.summary}"
        action = "finding.updated" if earlier else "finding.raised"
        audit.append(trial.id, action, None, words, nodes=finding.nodes, finding=finding.number)
        topics.identify(trial.id, {topics.of_finding(finding.number): [one.device for one in new]})
        tell_both(
            trial,
            f"drift {finding.id} {len(together)}",
            "drift.found",
            f"{finding.title}, in {trial.title}",
            body=finding.summary,
            page=reverse("finding", args=[trial.id, finding.number]),
            finding=finding.number,
        )


def _ending(drift: Drift, values: Floats, is_present: bool, is_afresh: bool) -> str:
    if not is_present:
        return "The card was replaced."
    if is_afresh:
        return "A new baseline was signed."
    latest = values[~np.isnan(values)][-_RECOVERED_ROUNDS:]
    lost = (latest - drift.before) / (drift.after - drift.before)
    is_back = len(lost) == _RECOVERED_ROUNDS and lost.mean() < 0.2 and lost.max() < 0.6
    return "The results are back at their earlier level." * bool(is_back)
