import subprocess

from allauth.mfa.models import Authenticator
from django.test import Client
from django.urls import reverse
from oidc_provider_mock import run_server_in_thread

from acceptance import environment
from tests.acceptance.accounts.test_signing_in import (
    NEW,
    code_for,
    is_in,
    set_up_second_factor,
    sign_in,
)
from tests.acceptance.parties import PASSWORD


def test_a_person_changes_their_password_and_signs_out(parties):
    client, _ = sign_in()
    change = {"oldpassword": PASSWORD, "password1": NEW, "password2": NEW}

    client.post(reverse("account_change_password"), change)
    assert is_in(client)
    client.post(reverse("account_logout"))

    assert [is_in(one) for one in (client, sign_in()[0])] == [False, False]
    assert is_in(sign_in(password=NEW)[0])


def test_a_second_factor_confirms_new_recovery_codes_and_its_own_removal(parties):
    client, _ = sign_in()
    secret = set_up_second_factor(client)
    factors = Authenticator.objects.filter(user=parties.customer.user)
    codes = factors.get(type="recovery_codes").wrap().get_unused_codes()

    confirmed = client.post(reverse("mfa_reauthenticate"), {"code": code_for(secret, 1)})
    client.post(reverse("mfa_generate_recovery_codes"))

    assert confirmed["Location"] == "/"
    assert set(factors.get(type="recovery_codes").wrap().get_unused_codes()).isdisjoint(codes)
    client.post(reverse("mfa_deactivate_totp"))
    assert not factors.exists()
    assert is_in(sign_in()[0])


def test_a_person_adds_an_ssh_key_and_removes_it(parties, tmp_path):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    client, _ = sign_in()
    form = {"name": "Laptop", "password": PASSWORD, "ssh_key": (tmp_path / "key.pub").read_text()}

    client.post(reverse("keys"), form)
    (key,) = client.get(reverse("keys")).context["keys"]
    client.post(reverse("remove-key", args=[key.id]), {"yes": "1"})

    assert key.name == "Laptop"
    assert not client.get(reverse("keys")).context["keys"]


def test_single_sign_on_sends_a_person_to_the_provider(db, settings, monkeypatch):
    with run_server_in_thread() as provider:
        issuer = f"http://127.0.0.1:{provider.server_port}"
        for name, value in {"ISSUER": issuer, "CLIENT_ID": "rackproof", "SECRET": "s"}.items():
            monkeypatch.setenv(f"RACKPROOF_OIDC_{name}", value)
        settings.SOCIALACCOUNT_PROVIDERS = environment.identity_providers()

        sent = Client().post(reverse("openid_connect_login", args=["sso"]))

    assert sent["Location"].startswith(issuer)
    assert "code_challenge=" in sent["Location"]
