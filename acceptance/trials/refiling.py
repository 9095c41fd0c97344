"""What moving a run to another stage or other nodes would take out of the verdict."""

import uuid
from typing import NamedTuple

from acceptance.common.errors import Refused
from acceptance.trials.models import Evaluation, Run, Trial
from acceptance.trials.verdicts.parts import problems_of, run_results
from acceptance.trials.verdicts.snapshot import Snapshot, joint_record, refilings
from evidence.hosts import name_some
from evidence.judging import evaluation as results
from evidence.judging.evaluation import Row, State, UncountedFault
from evidence.runs.record import place_in_words


class _Retest(NamedTuple):
    decision: int
    condition: int
    evaluation_id: uuid.UUID | None
    outcome: str


def _open_retests(trial: Trial) -> list[_Retest]:
    """A condition may ask more than the plan, so a run can fail its retest and nothing else."""
    rows = trial.decisions.filter(conditions__number__gt=0, conditions__closed_at=None).values_list(
        "number", "conditions__number", "conditions__evaluation", "conditions__outcome"
    )
    return [_Retest(*row) for row in rows]


def failures_of(trial: Trial, name: str, file: str | None = None) -> list[str]:
    """The requirements and conditions that this run, or its file, fails where it is now filed."""

    def is_own(place: Row | UncountedFault) -> bool:
        return name in place.runs and file in (None, place.file)

    problems = trial.evaluation and problems_of(trial.evaluation)
    judged = [(one.id, one) for one in problems.requirements] if problems else []
    for retest in (one for one in _open_retests(trial) if one.outcome):
        (result,) = results.Evaluation.model_validate_json(retest.outcome).requirements
        judged.append((f"condition {retest.decision}.{retest.condition}", result))
    failed = [what for what, one in judged if any(map(is_own, one.failed))]
    # Otherwise a bad earlier run could be moved away unseen, before the rest are admitted.
    uncounted = problems.uncounted_faults if problems else ()
    return list(dict.fromkeys([*failed, *(one.requirement for one in uncounted if is_own(one))]))


def what_is_lost(trial: Trial, run: Run) -> str:
    now = refilings(trial).filed(run.description)
    place = place_in_words(now.stage, now.hosts, now.labels)
    words = f"It no longer counts for {place}."
    if failed := failures_of(trial, run.name):
        words += f" Its failure of {name_some(failed, len(failed))} there stops counting."
    else:
        words += " It has failed nothing there so far."
    if withheld := [file.path for file in run.files.exclude(withheld_until=None)]:
        words += f" What it withholds was never judged there: {name_some(withheld)}."
    return words


def state_of(evaluation: Evaluation, run: Run) -> State | None:
    """None if it came later."""
    result = run_results(evaluation, [run.name]).get(run.name)
    return result.state if result else None


def check_movable(trial: Trial, run: Run) -> None:
    """Until a run is judged as it now stands, nobody can know which failures would go with it."""
    if run.is_running:
        raise Refused(f"Run {run} is still running. Close it before you refile it.")
    if trial.evaluation is None:
        raise Refused("A run can be refiled once the plan is agreed and the run is judged.")
    judged = Snapshot.of(trial.evaluation)
    if (
        judged.manifests.get(run.name) != run.manifest_id
        or judged.plan_version != trial.plan
        or judged.record != joint_record(trial)
        or any(one.evaluation_id != trial.evaluation_id for one in _open_retests(trial))
    ):
        raise Refused(f"Run {run} is still being judged. Try again in a moment.")
    if state_of(trial.evaluation, run) is State.REPLACED:
        raise Refused(f"Run {run} has been replaced. Refiling it would give its rerun back.")
