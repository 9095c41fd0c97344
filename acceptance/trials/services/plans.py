"""Plan versions. A signed one never changes; a change is a new version, signed again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.signing import services as signing
from acceptance.signing.models import Proposal, Statement
from acceptance.trials import rivals
from acceptance.trials.models import PlanVersion, Trial
from acceptance.trials.services import committees
from acceptance.trials.services.joint import ADMITTED
from acceptance.trials.services.rounds import open_due_rounds
from acceptance.trials.services.signatures import ask_to_sign
from acceptance.trials.services.tranches import DELIVERED, check_tranches_kept
from acceptance.trials.services.trials import (
    DECISION,
    evidence_changed,
    lock,
    require_no_import,
    require_own_plan,
)
from acceptance.trials.storing.embargoes import refuse_withheld
from acceptance.trials.verdicts.snapshot import joint_record
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.hosts import name_some
from evidence.plan import parse_plan
from evidence.plan.changes import added_nodes, unchanged_stages
from evidence.plan.schema import Plan

PLAN = "plan"


class Stale(Refused):
    """The form was opened before another version was saved."""


def latest_version(trial: Trial) -> PlanVersion | None:
    return trial.plan_versions.select_related("proposal").order_by("number").last()


def propose_plan(
    actor: Actor,
    source: str,
    *,
    after: int,
    carry_over: bool = True,
    specification: Mapping[str, Blob] = {},
    despite_names: bool = False,
) -> PlanVersion:
    """Saves the version that follows number `after`, and opens it for signing.

    With `carry_over`, signing it also keeps the runs of stages whose rules did not change.
    `despite_names` lets words through that only look like the name of another supplier.
    """
    refuse_withheld(actor, specification)
    return save_version(actor, source, after, carry_over, specification, despite_names)


@transaction.atomic
def save_version(
    actor: Actor,
    source: str,
    after: int,
    carry_over: bool,
    specification: Mapping[str, Blob],
    despite_names: bool,
) -> PlanVersion:
    """`propose_plan`, once `refuse_withheld` has passed the specification."""
    trial = lock(actor)
    require_own_plan(trial)
    # Until a plan is agreed, the latest version says which of an import's files are withheld.
    require_no_import(trial)
    plan, latest = parse_plan(source), latest_version(trial)
    check_fits(trial, plan)
    document = canonical_json(plan.as_json())
    kept = unchanged_stages(trial.plan.plan, plan) if trial.plan and carry_over else []
    carried = _carry_overs(trial, kept)
    files = {name: blob.sha256 for name, blob in specification.items()}
    files = files or (latest.proposal.content["specification"] if latest else {})
    if not despite_names:
        _check_names(actor, trial, plan, source, files)
    committee = committees.for_plan(trial, plan)
    if latest and latest.source == source:
        proposal = latest.proposal
        same = (proposal.content["specification"], proposal.terms["keys"]) == (
            files,
            committee.keys,
        )
        still_open = proposal.is_open and proposal.content["carry_over"] == carried
        still_open = still_open and not committees.awaited_in_vain(trial, proposal)
        if same and (still_open or proposal.is_agreed):
            return latest
    if latest and latest.number != after:
        raise Stale(
            f"{latest.author} saved version {latest.number} while you were editing. Your text is "
            "kept below: compare it with that version, then save again."
        )
    number = latest.number + 1 if latest else 1
    signing.lapse(trial.id, PLAN, f"Version {number} replaces it.", actor)
    summary = f"Plan version {number}"
    if kept:
        summary += f", keeping the runs of {name_some(kept)}"
    content = {"number": number, "carry_over": carried, "specification": files}
    if trial.plan and (added := _added(trial.plan.plan, plan, carried)):
        content["added"] = added
    proposal = signing.propose(
        actor,
        PLAN,
        f"{summary}.",
        content=content,
        inputs={"plan": sha256_text(document), "source": sha256_text(source)},
        committee=committee,
    )
    ask_to_sign(trial, proposal)
    return trial.plan_versions.create(
        number=number,
        source=source,
        document=document,
        digest=sha256_text(document),
        proposal=proposal,
        author=actor.user,
    )


@transaction.atomic
def sign_plan(
    actor: Actor, version: PlanVersion, stance: Statement.Stance, **signature: Any
) -> None:
    trial = lock(actor, Role.SIGNATORY)
    require_own_plan(trial)
    if signing.sign(actor, version.proposal, stance, **signature):
        _check_schedules(trial, version.plan)
        check_tranches_kept(trial, version.plan)
        trial.plan, trial.is_scheduled = version, bool(version.plan.schedules)
        trial.save(update_fields=["plan", "is_scheduled"])
        for kind in (ADMITTED, DELIVERED):
            signing.lapse(trial.id, kind, f"Plan {version} has been agreed since.", actor)
        evidence_changed(trial, f"Plan {version} was agreed.", actor)
        open_due_rounds(trial)


def _check_names(actor: Actor, trial: Trial, plan: Plan, source: str, files: Iterable[str]) -> None:
    texts = [*rivals.texts_in(plan.as_json()), *rivals.texts_in({"a file's name": [*files]})]
    found = rivals.mentions(actor, trial, texts)
    if found := found or rivals.mentions(actor, trial, [rivals.Text("a comment", source)]):
        raise Refused(
            "This supplier must not learn of the others. Take out what names one:\n"
            + "\n".join(map(str, found[:20]))
        )


def check_fits(trial: Trial, plan: Plan) -> None:
    """Refuses a plan that what has happened in this trial rules out."""
    _check_schedules(trial, plan)
    check_tranches_kept(trial, plan)


def _check_schedules(trial: Trial, plan: Plan) -> None:
    """A decision rests on the trial's own runs, and would not see those that lie in rounds."""
    if plan.schedules and Proposal.objects.filter(scope=trial.id, kind=DECISION).exists():
        raise Refused(
            "Schedules belong to a trial that follows this one. Start it from the signed decision."
        )
    if not plan.schedules and trial.rounds.exists():
        raise Refused("This trial has rounds, so its plan must keep a schedule.")


def _added(old: Plan, new: Plan, carried: Iterable[str]) -> list[dict[str, Any]]:
    """The nodes that join these stages. Their runs count only from this version's agreement."""
    stages_of: dict[tuple[str, ...], list[str]] = {}
    for stage in carried:
        stages_of.setdefault(tuple(added_nodes(old, new, stage)), []).append(stage)
    return [{"nodes": list(nodes), "stages": own} for nodes, own in stages_of.items() if nodes]


def _carry_overs(trial: Trial, stages: Sequence[str]) -> dict[str, str]:
    """For each stage, the time from which its runs count today."""
    record = joint_record(trial)
    return {stage: clock.iso(since) for stage in stages if (since := record.counts_from(stage))}
