"""Who signs for each party, and with which keys. The agreed plan fixes both."""

import uuid
from collections.abc import Iterable, Mapping

from acceptance.accounts.models import Membership, Role
from acceptance.common.errors import Refused
from acceptance.signing.models import PersonalKey, Proposal
from acceptance.signing.services import Committee
from acceptance.trials.models import Trial
from evidence.hosts import name_some
from evidence.plan.schema import Plan, Signing
from evidence.signoff import tally


def able_to(organisation_id: uuid.UUID | None, least: Role = Role.SIGNATORY) -> set[str]:
    """The e-mail addresses of an organisation's people who can act in this role."""
    roles = [role for role in Role if role.rank >= least.rank]
    members = Membership.objects.filter(organisation=organisation_id, role__in=roles)
    return set(members.filter(user__is_active=True).values_list("user__email", flat=True))


def _departed(trial: Trial, named: Mapping[str, Iterable[str]]) -> list[str]:
    joined = (party for party in trial.parties.all() if party.organisation_id)
    return [
        email
        for party in joined
        if named.get(party.side)
        for email in sorted(set(named[party.side]) - able_to(party.organisation_id))
    ]


def awaited_in_vain(trial: Trial, proposal: Proposal) -> list[str]:
    """Those whom it waits for by name, and who can no longer sign."""
    return _departed(trial, proposal.outstanding)


def in_force(trial: Trial) -> Committee:
    assert trial.plan
    signing = trial.plan.plan.signing
    if gone := _departed(trial, {"customer": signing.customer, "supplier": signing.supplier}):
        raise Refused(
            f"The plan names {name_some(gone)}, who can no longer sign. Make them a signatory "
            "again, or agree a plan version that names others."
        )
    return Committee(tally.committee(signing), trial.plan.proposal.terms["keys"])


def for_plan(trial: Trial, plan: Plan) -> Committee:
    """A new version also needs the old one's committee, so that it cannot be voted away."""
    old = trial.plan.plan.signing if trial.plan else Signing()
    required = "required" in (plan.signing.keys, old.keys)
    keys: dict[str, list[dict[str, str]]] = {}
    named = {}
    for party in trial.parties.all():
        emails = able_to(party.organisation_id)
        held = PersonalKey.objects.filter(user__email__in=emails, removed_at=None)
        for email, key in held.order_by("id").values_list("user__email", "key"):
            if key not in keys.setdefault(email, []):
                keys[email].append(key)
        people = {*getattr(plan.signing, party.side), *(set(getattr(old, party.side)) & emails)}
        named[party.side] = tuple(sorted(people))
        if party.organisation_id and (strangers := sorted(people - emails)):
            raise Refused(
                f"{name_some(strangers)} cannot sign for the {party.side}: an administrator of "
                f"{party} must first make them a signatory. Or name someone else."
            )
        keyless = people - keys.keys() if people else not emails & keys.keys()
        if required and keyless:
            who = name_some(sorted(people - keys.keys())) or f"a signatory of the {party.side}"
            raise Refused(
                f"The plan requires keys, so {who} must first add one, under Signing keys."
            )
    signing = Signing(**named, keys="required" if required else "optional")
    return Committee(tally.committee(signing), keys)
