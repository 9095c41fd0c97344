"""Who signs for each party, and with which keys. The agreed plan fixes both."""

from acceptance.accounts.models import Membership, Role
from acceptance.common.errors import Refused
from acceptance.signing.models import PersonalKey
from acceptance.signing.services import Committee
from acceptance.trials.models import Trial
from evidence.hosts import name_some
from evidence.plan.schema import Plan, Signing
from evidence.signoff import tally


def in_force(trial: Trial) -> Committee:
    assert trial.plan
    return Committee(tally.committee(trial.plan.plan.signing), trial.plan.proposal.terms["keys"])


def for_plan(trial: Trial, plan: Plan) -> Committee:
    """A new version also needs the old one's committee, so that it cannot be voted away."""
    old = trial.plan.plan.signing if trial.plan else Signing()
    required = "required" in (plan.signing.keys, old.keys)
    roles = (Role.SIGNATORY, Role.ADMINISTRATOR)
    keys: dict[str, list[dict[str, str]]] = {}
    named = {}
    for party in trial.parties.all():
        members = Membership.objects.filter(organisation=party.organisation_id, role__in=roles)
        emails = set(members.values_list("user__email", flat=True))
        held = PersonalKey.objects.filter(user__email__in=emails, removed_at=None)
        for email, key in held.order_by("id").values_list("user__email", "key"):
            if key not in keys.setdefault(email, []):
                keys[email].append(key)
        people = {*getattr(plan.signing, party.side), *(set(getattr(old, party.side)) & emails)}
        named[party.side] = tuple(sorted(people))
        if party.organisation_id and (strangers := sorted(people - emails)):
            raise Refused(
                f"{name_some(strangers)} cannot sign for the {party.side}: an administrator of "
                f"{party} must first make them a signatory."
            )
        keyless = people - keys.keys() if people else not emails & keys.keys()
        if required and keyless:
            who = name_some(sorted(people - keys.keys())) or f"a signatory of the {party.side}"
            raise Refused(f"The plan requires keys, so {who} must first add one, under Keys.")
    signing = Signing(**named, keys="required" if required else "optional")
    return Committee(tally.committee(signing), keys)
