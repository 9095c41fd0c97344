"""Joint decisions about the workload: approvals, attestations and where evaluation runs."""

from collections.abc import Mapping

from acceptance.accounts.actors import Actor
from acceptance.common.errors import Refused
from acceptance.signing.models import Proposal
from acceptance.trials.models import Trial
from acceptance.trials.services import joint
from evidence.doubts import Doubt
from evidence.judging.attested import judge_attested
from evidence.plan.analyses import SHAPE
from evidence.plan.requirement import Requirement
from evidence.plan.scales import is_on_scale, scale_of
from evidence.plan.schema import Plan
from evidence.plan.wording import stage_title
from evidence.runs.record import Record
from evidence.views.studies.nights import PLACES, NightStudy


def plan_of(trial: Trial) -> Plan:
    if trial.plan is None:
        raise Refused("This needs an agreed plan.")
    return trial.plan.plan


def approve(actor: Actor, stage: str, procedure: str) -> Proposal:
    summary = f"Approve the disruptive stage “{stage_title(stage)}”: {procedure}"
    return joint.propose(actor, "approval", summary, None, stage=stage, procedure=procedure)


def attest(actor: Actor, item: Requirement, answer: str, evidence: str, file: str = "") -> Proposal:
    """`file` is a run's id and a path in it, with a slash between."""
    if (scale := scale_of(item)) and not is_on_scale(item, answer):
        raise Refused(f"The question asks for a number from {scale[0]} to {scale[1]}.")
    content = {
        "requirement": item.id,
        "question": item.title,
        "answer": answer,
        "evidence": evidence,
    }
    record = Record.model_validate({"entries": [{"kind": "attestation", **content}]})
    if isinstance(lack := judge_attested(item, record, ()), Doubt):
        raise Refused(lack.what)
    name, _, path = file.partition("/")
    run = (
        Trial.objects.get(id=actor.scope)
        .runs.filter(name=name, files__path=path, files__withheld_until=None)
        .first()
    )
    if file and run is None:
        raise Refused(f"The trial has no file {file} that both parties may read.")
    summary = f"Attest {item.id}, “{item.title}”, as {answer}: {evidence}"
    return joint.propose(
        actor, "attestation", summary, run, **content, **({"file": path} if run else {})
    )


def place_evaluation(actor: Actor, study: NightStudy, answers: Mapping[str, str]) -> Proposal:
    analysis = study.analysis
    content = {
        "stage": analysis.stage,
        "choice": answers["choice"],
        "clean_median": f"{study.clean:.6g} s",
        "shared_median": f"{study.shared:.6g} s",
        "steps_per_night": analysis.steps_per_night,
        "concurrency": answers["concurrency"],
        "checkpoint": str(analysis.checkpoint or "0 min"),
        "margin": str(analysis.margin or ""),
        "suite_version": answers["suite_version"],
        "prompt_lengths": answers["prompt_lengths"],
        "shape": {key: answers[key] for key in SHAPE},
    }
    summary = (
        f"{PLACES[answers['choice']]} for evaluation, {answers['concurrency']} jobs at "
        "most. A step "
        f"takes {content['clean_median']} clean and {content['shared_median']} shared."
    )
    return joint.propose(actor, "placement", summary, None, **content)
