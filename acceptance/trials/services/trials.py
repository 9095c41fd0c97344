"""Starting a trial, bringing in the other party, and what every other service shares."""

import uuid

from django.db import transaction

from acceptance.accounts import services as accounts
from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Invitation, Organisation, Role
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.notices import services as notices
from acceptance.signing import services as signing
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation, Party, Side, Trial
from acceptance.trials.services.signatures import ask_to_sign

#: The kinds of proposal that rest on an evaluation, and so lapse with it.
DECISION, CLOSURE = "decision", "closure"


def locked_trial(trial_id: uuid.UUID) -> Trial:
    """Fresh, and locked until the transaction ends."""
    return Trial.objects.select_for_update(no_key=True).get(id=trial_id)


def lock(actor: Actor, role: Role = Role.ENGINEER) -> Trial:
    """The actor's trial, locked."""
    actor.require(role)
    trial = locked_trial(actor.scope)
    if role is Role.SIGNATORY:
        require_no_import(trial)
    return trial


def require_no_import(trial: Trial) -> None:
    """For whatever proposes, signs or exports. None of it may rest on a part of a delivery."""
    if trial.awaits_an_import:
        raise Refused("Runs are being imported. Do this once they are all here.")


def evidence_changed(trial: Trial, why: str, by: Actor | None) -> None:
    """Call under the lock after any change to what the verdict depends on."""
    trial.revision += 1
    trial.save(update_fields=["revision"])
    for kind in (DECISION, CLOSURE):
        signing.lapse(trial.id, kind, why, by)
    jobs.enqueue("evaluate", trial.id)


def require_own_plan(trial: Trial) -> None:
    if trial.parent:
        raise Refused(f"A round follows the plan of {trial.parent}. Do this there.")


def tell_both(
    trial: Trial, occasion: str, kind: str, subject: str, *, body: str, page: str, **data: object
) -> None:
    data = {"trial": str(trial.id), **data}
    for party in trial.parties.all():
        if party.organisation:
            notices.tell(
                party.organisation, occasion, kind, subject, body=body, page=page, data=data
            )


def known_partners(organisation: Organisation) -> list[Organisation]:
    """Those with which it already shares a trial. It learns of no others."""
    parties = Party.objects.filter(trial__parties__organisation=organisation)
    partners = Organisation.objects.filter(id__in=parties.values("organisation"))
    return list(partners.exclude(id=organisation.id).order_by("name"))


def check_parties(member: Actor, side: Side, partner: Organisation | None, alone_with: str) -> None:
    if partner and partner not in known_partners(member.organisation):
        raise Refused("Invite that organisation by e-mail address first.")
    if alone_with and (partner or side != Side.CUSTOMER):
        raise Refused("Only a customer tries a cloud alone, and then names no other party.")


@transaction.atomic
def start_trial(
    member: Actor,
    title: str,
    side: Side,
    partner: Organisation | None = None,
    *,
    baseline: Evaluation | None = None,
    simulated: bool = False,
    alone_with: str = "",
) -> tuple[Trial, Actor]:
    member.require(Role.ENGINEER)
    check_parties(member, side, partner, alone_with)
    trial = Trial.objects.create(
        title=title, baseline=baseline, simulated=simulated, alone_with=alone_with
    )
    trial.parties.create(side=side, organisation=member.organisation)
    trial.parties.create(side=side.other, organisation=partner)
    actor = Actor(
        member.user, member.organisation, member.role, trial.id, side.value, alone=bool(alone_with)
    )
    parties = {
        party.side: party.organisation_id and str(party.organisation_id)
        for party in trial.parties.all()
    }
    summary = f"Started the trial {title}, with {member.organisation} as the {side}."
    audit.append(
        trial.id,
        "trial.started",
        actor,
        summary,
        parties=parties,
        baseline=baseline and baseline.digest,
    )
    return trial, actor


@transaction.atomic
def set_archived(actor: Actor, *, is_archived: bool) -> None:
    """Recorded in the organisation's own trail, since it is no part of the trial."""
    trial = lock(actor)
    require_own_plan(trial)
    party = trial.parties.filter(side=actor.party, has_archived=not is_archived)
    if party.update(has_archived=is_archived):
        done = "archived" if is_archived else "restored"
        summary = f"{done.capitalize()} trial {trial.id}."
        audit.append(actor.organisation.id, f"trial.{done}", actor, summary)


@transaction.atomic
def invite_party(actor: Actor, email: str, secret: str = "") -> str:
    """Returns the link's secret. Earlier links for the trial end."""
    trial = lock(actor)
    if trial.alone_with:
        raise Refused("This trial is yours alone. Start another to invite a supplier.")
    if not trial.parties.filter(organisation=None).exists():
        raise Refused("The other party has already joined.")
    if actor.organisation.memberships.filter(user__email=email.lower()).exists():
        raise Refused(
            f"{email} belongs to your own organisation. Invite someone of the other party."
        )
    if accounts.is_invited_already(secret):
        return secret
    Invitation.objects.filter(scope=trial.id, closed_at=None).update(closed_at=clock.now())
    audit.append(
        trial.id, "party.invited", actor, f"Invited {email} for the {Side(actor.party).other}."
    )
    return accounts.new_invitation(
        secret, email=email.lower(), scope=trial.id, invited_by=actor.user
    )


@transaction.atomic
def join_trial(invitation: Invitation, member: Actor) -> None:
    member.require(Role.ENGINEER)
    assert invitation.scope
    trial = locked_trial(invitation.scope)
    accounts.use_invitation(invitation, member.user)
    party = trial.parties.get(organisation=None)
    host = trial.sides[Side(party.side).other].organisation
    if member.user.memberships.filter(organisation=host).exists():
        raise Refused(f"You belong to {host}, so you cannot also be the {party.side}.")
    party.organisation = member.organisation
    party.save()
    actor = Actor(member.user, member.organisation, member.role, trial.id, party.side)
    summary = f"{member.organisation} joined as the {party.side}."
    audit.append(
        trial.id,
        "party.joined",
        actor,
        summary,
        organisation=str(member.organisation.id),
        email=member.user.email,
    )
    for proposal in Proposal.objects.filter(scope=trial.id, state=Proposal.State.OPEN):
        ask_to_sign(trial, proposal)
