import re
import time
import types

import pytest
from allauth.mfa.totp.internal.auth import hotp_value
from allauth.socialaccount.models import SocialAccount
from django.test import Client
from django.urls import reverse

from acceptance.accounts import recovery
from acceptance.accounts import services as accounts
from acceptance.audit.services import chain_of
from acceptance.common import rates
from acceptance.common.errors import Refused
from acceptance.trials.services import plans
from tests.acceptance.parties import AGREE, PASSWORD, browser_of

NEW = "another long password"


def sign_in(email="buyer@example.org", password=PASSWORD, address="127.0.0.1"):
    client = Client(REMOTE_ADDR=address)
    page = client.post(reverse("account_login"), {"login": email, "password": password})
    return client, page


def is_in(client):
    return client.get("/").status_code == 200


def code_for(secret, steps_ahead=0):
    return f"{hotp_value(secret, int(time.time()) // 30 + steps_ahead):06d}"


def set_up_second_factor(client):
    client.post(reverse("account_reauthenticate"), {"password": PASSWORD})
    secret = client.get(reverse("mfa_activate_totp")).context["form"].secret
    client.post(reverse("mfa_activate_totp"), {"code": code_for(secret)})
    return secret


def choose_password(link):
    client = Client()
    form = client.get(link).get("Location", link)
    client.post(form, {"password1": NEW, "password2": NEW})


@pytest.fixture
def one_window(monkeypatch):
    """So that no window ends in the middle of a test."""
    now = time.time()
    monkeypatch.setattr(rates, "time", types.SimpleNamespace(time=lambda: now))


def test_guessing_locks_an_account_for_a_while_from_every_address(parties):
    assert is_in(sign_in("Buyer@Example.org")[0])
    for number in range(5):
        assert not is_in(sign_in(password="a guess", address=f"192.0.2.{number}")[0])

    client, page = sign_in(address="192.0.2.99")

    assert not is_in(client)
    assert "Too many failed" in page.text
    assert is_in(sign_in("seller@example.org")[0])


def test_one_address_cannot_try_many_accounts(parties):
    for number in range(10):
        sign_in(f"nobody{number}@example.org")

    assert not is_in(sign_in()[0])
    assert is_in(sign_in(address="192.0.2.1")[0])


def test_a_browser_that_was_left_open_cannot_guess_its_way_to_a_signature(parties, one_window):
    version = parties.propose()
    for _ in range(10):
        with pytest.raises(Refused, match="not your password"):
            plans.sign_plan(parties.customer, version, AGREE, password="a guess")

    with pytest.raises(Refused, match="Too many wrong passwords"):
        plans.sign_plan(parties.customer, version, AGREE, password=PASSWORD)


def test_each_token_has_its_own_rate(parties, settings, one_window):
    settings.API_RATE = 3
    busy, other = parties.api(), parties.api()

    answers = [busy.get(parties.url("api-trial")) for _ in range(4)]

    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert 0 < int(answers[-1]["Retry-After"]) <= 60
    assert other.get(parties.url("api-trial")).status_code == 200


def test_a_mailed_link_sets_a_password_once_and_ends_other_sessions(parties, inbox, settings):
    settings.PUBLIC_URL = "https://portal.example"
    earlier = sign_in()[0]
    answers = [
        Client().post(reverse("account_reset_password"), {"email": email}, follow=True).text
        for email in ("nobody@example.org", "buyer@example.org")
    ]
    [mail] = inbox
    link = re.search(r"https://portal.example(/\S+)", mail.get_content())[1]

    choose_password(link)

    assert answers[0] == answers[1]
    assert [is_in(one) for one in (earlier, sign_in()[0])] == [False, False]
    assert is_in(sign_in(password=NEW)[0])
    assert "Location" not in Client().get(link)


def test_an_organisation_can_require_a_second_factor(parties):
    client, api = sign_in()[0], parties.api(parties.customer)
    left_open = browser_of(parties.customer)
    client.post(
        reverse("require-second-factor", args=[parties.customer.organisation.id]), {"require": ""}
    )

    assert client.get(parties.url("trial"))["Location"].startswith(reverse("mfa_activate_totp"))
    assert client.get(parties.url("api-trial")).status_code == 403
    assert api.get(parties.url("api-trial")).status_code == 200
    assert is_in(browser_of(parties.supplier))

    secret = set_up_second_factor(client)
    assert is_in(client)
    assert not is_in(left_open)
    client.post(reverse("mfa_deactivate_totp"))

    for steps_ahead, is_right in ((50, False), (1, True)):
        again = sign_in()[0]
        again.post(reverse("mfa_authenticate"), {"code": code_for(secret, steps_ahead)})
        assert is_in(again) is is_right


def test_a_new_password_does_not_get_past_the_second_factor(parties):
    set_up_second_factor(sign_in()[0])

    choose_password(recovery.password_link(recovery.find("buyer@example.org")))
    assert not is_in(sign_in(password=NEW)[0])

    recovery.remove_second_factor(parties.customer.user)
    assert is_in(sign_in(password=NEW)[0])
    actions = chain_of(parties.customer.organisation.id).events.values_list("action", flat=True)
    assert {"account.password_link", "account.second_factor_removed"} <= set(actions)


def test_a_disabled_account_is_out_at_once(parties):
    client, api = sign_in()[0], parties.api(parties.customer)
    invitation = accounts.invite_colleague(parties.customer, "friend@example.org", "administrator")

    recovery.set_active(parties.customer.user, False)

    assert [is_in(client), is_in(sign_in()[0])] == [False, False]
    assert api.get(parties.url("api-trial")).status_code == 401
    assert not accounts.find_invitation(invitation).is_open


def test_a_linked_account_has_no_way_in_past_its_provider(parties, settings):
    user = parties.customer.user
    link = SocialAccount.objects.create(user=user, provider="sso", uid="7")
    client, _ = sign_in()
    assert is_in(client), "With no provider set up, the link shuts nobody out."
    settings.OIDC_NAME = "Example ID"

    refused, page = sign_in()
    removal = client.post(reverse("socialaccount_connections"), {"account": link.id})

    assert (removal.status_code, SocialAccount.objects.count()) == (405, 1)
    assert (is_in(refused), "Sign in with Example ID" in page.text) == (False, True)
    recovery.unlink(user)
    assert is_in(sign_in()[0])
