import re
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.test import Client
from django.urls import reverse

from acceptance.accounts import services
from acceptance.accounts.actors import as_member
from acceptance.accounts.models import Membership, Role, User
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from tests.acceptance.parties import PASSWORD, browser_of, organisation

pytestmark = pytest.mark.django_db
NEWCOMER = {"name": "New colleague", "password": PASSWORD}


def invite(administrator, email="New@Example.org", role="signatory"):
    page = reverse("organisation", args=[administrator.organisation.id])
    response = browser_of(administrator).post(page, {"email": email, "role": role})
    return re.search(r"/join/[\w-]+/", response.text)[0]


def test_the_set_up_link_works_once_and_a_restart_ends_it():
    first, second = (services.invite_first_administrator() for _ in range(2))
    answers = {**NEWCOMER, "organisation": "Buyer", "email": "first@example.org"}

    codes = [Client().post(f"/setup/{s}/", answers).status_code for s in (first, second, second)]

    assert codes == [410, 302, 410]
    assert Membership.objects.get().role == Role.ADMINISTRATOR
    assert services.invite_first_administrator() is None


def test_an_invitation_gives_its_role_once():
    link = invite(organisation("buyer"))

    assert [Client().post(link, NEWCOMER).status_code for _ in range(2)] == [302, 410]
    assert Membership.objects.get(user__email="new@example.org").role == Role.SIGNATORY
    assert Client().login(username="NEW@example.org", password=PASSWORD)


def test_an_invitation_expires():
    link = invite(organisation("buyer"))

    with clock.set_to(clock.now() + timedelta(days=15)):
        assert Client().post(link, NEWCOMER).status_code == 410


def test_an_invitation_is_for_its_address_alone():
    link, other = invite(organisation("buyer")), organisation("other")

    assert "This invitation is for new@example.org" in browser_of(other).post(link).text
    assert other.user.memberships.count() == 1


def test_an_invitation_cannot_take_over_an_account():
    organisation("other")
    link = invite(organisation("buyer"), "other@example.org")

    response = Client().post(link, {"name": "Someone", "password": "another long password"})

    assert "Sign in to continue" in response.text
    assert User.objects.get(email="other@example.org").check_password(PASSWORD)


def test_only_an_administrator_invites_and_the_last_one_stays():
    administrator = organisation("buyer")
    Client().post(invite(administrator), NEWCOMER)
    signatory = as_member(Membership.objects.get(role=Role.SIGNATORY))

    with pytest.raises(PermissionDenied, match="needs the role of administrator"):
        services.invite_colleague(signatory, "x@example.org", Role.ADMINISTRATOR)
    with pytest.raises(Refused, match="needs an administrator"):
        services.change_role(administrator, administrator.id, Role.VIEWER)


def test_nobody_is_both_parties():
    buyer = organisation("buyer")
    _, customer = trials.start_trial(buyer, "Delivery", Side.CUSTOMER)

    with pytest.raises(Refused, match="belongs to your own organisation"):
        trials.invite_party(customer, buyer.user.email)
    with pytest.raises(Refused, match="Invite that organisation"):
        trials.start_trial(buyer, "Delivery", Side.CUSTOMER, organisation("unknown").organisation)
