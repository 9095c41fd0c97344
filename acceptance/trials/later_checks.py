"""A later check's plan starts from the accepted one, and says where it departs from it."""

from collections.abc import Iterator, Sequence
from typing import Any

from acceptance.common.database import in_batches
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.run_places import runs_in
from acceptance.trials.verdicts.parts import run_results
from evidence.hosts import name_some
from evidence.plan.schema import Plan, Stage
from evidence.plan.wording import stage_title
from evidence.runs.description import RunDescription

#: These say what was accepted and how its files are read, whichever starter is chosen.
_KEPT = ("system", "room", "signing", "retention", "patterns")


def first_plan(trial: Trial, starter: dict[str, Any] | None = None) -> dict[str, Any]:
    """The accepted plan, or a starter with the accepted system and stages in place of its own."""
    assert trial.baseline
    plan, nodes = trial.baseline.plan_version.plan, list(trial.baseline.brief.nodes)
    accepted = plan.as_written() | {"title": trial.title}
    accepted.pop("certificate", None)  # its payment and its warranty must not start twice
    accepted.pop("tranches", None)
    accepted["stages"] = {name: accepted["stages"][name] for name in plan.stages}
    if len(nodes) == plan.system.nodes.count and not plan.system.nodes.names:
        accepted["system"]["nodes"] = nodes
    for artifact in accepted.get("artifacts", ()):
        artifact.pop("due", None)
    if starter is None:
        return accepted
    # A baseline run counts only under the frozen values and the duration that it was made with.
    stages = {name: accepted["stages"].get(name, own) for name, own in starter["stages"].items()}
    return starter | {key: accepted[key] for key in _KEPT if key in accepted} | {"stages": stages}


def left_out(trial: Trial, plan: Plan) -> str:
    """Part of a sentence on the accepted nodes that the plan does not check, if there are any."""
    accepted, own = trial.baseline.brief.nodes if trial.baseline else {}, plan.system.nodes
    if own.names and (absent := [node for node in accepted if not plan.host_names.find(node)]):
        return f"the plan leaves out {name_some(absent)} of the {len(accepted)} accepted nodes"
    if own.count < len(accepted):
        return f"the plan checks only {own.count} of the {len(accepted)} accepted nodes"
    return ""


def departures(trial: Trial, plan: Plan) -> Iterator[str]:
    """Cautions for those who write and sign the plan."""
    if trial.baseline is None:
        return
    if words := left_out(trial, plan):
        yield f"{words[0].upper()}{words[1:]}."
    for name, stage in plan.stages.items():
        held = [item.id for item in plan.requirements_in(name) if item.relative_to == "baseline"]
        if held and (why := _why_no_baseline(trial.baseline, name, stage)):
            yield (
                f"Stage {stage_title(name)} has no baseline, because {why}. {name_some(held)} "
                "cannot pass until the stage is as it was accepted, or a new baseline is signed."
            )


def _why_no_baseline(accepted: Evaluation, name: str, stage: Stage) -> str:
    runs = runs_in(accepted.trial, name, accepted.joint_record)
    if not _first_counted(accepted, list(runs.values_list("name", flat=True))):
        stages = name_some(list(accepted.plan_version.plan.stages))
        return f"the accepted trial has no run of that name (its stages are {stages})"
    if not (stage.frozen or stage.duration):
        return ""
    misfits = {run.name: why for run in runs if (why := _misfit(run.description, stage))}
    return misfits.get(_first_counted(accepted, list(misfits)), "")


def _first_counted(evaluation: Evaluation, names: Sequence[str]) -> str:
    """Looks at a few at a time, since nearly every run counts. Empty if none does."""
    for some in in_batches(names, 10):
        results = run_results(evaluation, some)
        if counted := [name for name, result in results.items() if result.counted]:
            return min(counted)
    return ""


def _misfit(run: RunDescription, stage: Stage) -> str:
    for key in stage.frozen:
        if run.used(key) not in stage.allowed(key):
            found = f"had {run.used(key)}" if run.used(key) else "did not record it"
            return f"it freezes {key} and the accepted run {run.id} {found}"
    if stage.duration and (run.seconds or 0) < stage.duration.amount:
        return f"the accepted run {run.id} is shorter than its duration of {stage.duration}"
    return ""
