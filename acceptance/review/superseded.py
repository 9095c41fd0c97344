"""A finding's earlier values that the verdict no longer rests on. They stay on it, marked."""

from collections.abc import Collection, Iterator
from functools import cached_property

from acceptance.review.models import Finding
from acceptance.review.particulars import Particular, actual_words, place_of
from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.parts import run_results
from evidence.judging.evaluation import Row, RunResult, State
from evidence.plan import burn_in
from evidence.runs.record import Outage, Repair

_REPAIRED = "Superseded by a repair."
_OUTAGE = "Superseded by an agreed outage."
_SET_ASIDE = "Superseded: its run no longer counts."
_REJUDGED = "Superseded by a later verdict."


class Superseding:
    """Compares the evaluation in which a finding last stood with the latest."""

    def __init__(self, finding: Finding, evaluation: Evaluation, failed: Collection[Row]) -> None:
        self._finding, self._evaluation = finding, evaluation
        self._plan = evaluation.plan_version.plan
        self._places = {(row.run, row.subject, actual_words(row)) for row in failed}
        self._subjects = {row.subject for row in failed}
        rules = (one for one in self._plan.requirements if one.id == finding.requirement_id)
        #: Set only for a burn-in's figure, which is of a whole window and not of the run it cites.
        self._figure = next((one for one in rules if one.metric in burn_in.FIGURES), None)

    def marked(self, earlier: list[Particular]) -> list[Particular]:
        """A window has one figure, so while that goes on failing only the latest is kept."""
        stale = {
            place_of(one): one
            for one in earlier
            if "superseded" not in one and place_of(one) not in self._places
        }
        names = {one["run"] for one in stale.values() if one["run"] and not self._figure}
        runs = run_results(self._evaluation, names) if names else {}

        def kept() -> Iterator[Particular]:
            for one in earlier:
                if place_of(one) not in stale:
                    yield one
                elif not self._figure:
                    yield one | {"superseded": _of_a_run(runs.get(one["run"]))}
                elif self._is_repaired(one["subject"]):
                    yield one | {"superseded": _REPAIRED}
                elif one["subject"] not in self._subjects:
                    yield one | {"superseded": _OUTAGE if self._has_new_outage else _REJUDGED}

        return list(kept())

    def _is_repaired(self, subject: str) -> bool:
        assert self._figure
        if burn_in.is_of_the_cluster(self._figure):
            return bool(self._newly_repaired)
        return subject in self._newly_repaired

    @cached_property
    def _newly_repaired(self) -> set[str]:
        assert self._figure
        then, stages = self._finding.evaluation, {"all", *self._plan.stages_of(self._figure)}
        known = {one.proposal for one in then.joint_record.all(Repair)} if then else set()
        return {
            self._plan.host_names.spelt(one.node)
            for one in self._evaluation.joint_record.all(Repair)
            if one.proposal not in known and stages.intersection(one.stages)
        }

    @cached_property
    def _has_new_outage(self) -> bool:
        then, now = self._finding.evaluation, self._evaluation
        return bool(then and then.joint_record.all(Outage) != now.joint_record.all(Outage))


def _of_a_run(run: RunResult | None) -> str:
    if run and (run.repaired or run.state is State.SUPERSEDED):
        return _REPAIRED
    return _SET_ASIDE if run and not run.counted else _REJUDGED


def cleared_by_an_outage(values: Collection[Particular]) -> set[str]:
    """The subjects that failed only through time which is now left out. They need no retest."""
    held = {one["subject"] for one in values if one.get("superseded") != _OUTAGE}
    return {one["subject"] for one in values} - held


def is_all_cleared(values: Collection[Particular]) -> bool:
    return bool(values) and all(one.get("superseded") == _OUTAGE for one in values)
