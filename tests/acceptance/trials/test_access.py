"""Walks the URL table, so that a route that is added later is held to the same rules."""

import re
import uuid

import pytest
from django.test import Client
from django.urls import get_resolver

from acceptance.accounts import services as accounts
from acceptance.accounts.models import Token
from acceptance.audit.services import chain_of
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from tests.acceptance.parties import Parties, browser_of, organisation, rates

SAMPLES = {"requirement_id": "C-1", "path": "rates.csv", "kind": "fault", "name": "r1"}


def routes(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def addresses(parties):
    def sample(match):
        kind, name = match.groups()
        by_kind = {"int": "1", "uuid": str(uuid.uuid4())}.get(kind, "r1")
        return str(parties.id) if name == "trial_id" else SAMPLES.get(name, by_kind)

    found = [re.sub(r"<(\w+):(\w+)>", sample, r) for r in routes() if "<uuid:trial_id>" in r]
    assert len(found) > 40
    return found


@pytest.fixture
def decided(agreed):
    agreed.run(rates(101, 99))
    agreed.decide("rejected")
    agreed.result  # noqa: B018
    return agreed


def test_another_organisation_finds_nothing_anywhere(decided):
    stranger = organisation("stranger")
    own_trial, actor = trials.start_trial(stranger, "Their own", Side.CUSTOMER)
    clients = [browser_of(stranger), decided.api(actor)]
    events = chain_of(decided.id).length

    for address in addresses(decided):
        for client in clients:
            for method in (client.get, client.post, client.put):
                response = method(address)
                assert response.status_code in (302, 401, 403, 404, 405), address
                assert "/accounts/login/" in response.get("Location", "/accounts/login/")
                assert "Delivery 1" not in response.text

    assert chain_of(decided.id).length == events
    assert "Delivery 1" not in clients[0].get("/").text
    for client in clients:
        listed = client.get("/api/v1/trials/").json()["results"]
        assert [trial["id"] for trial in listed] == [str(own_trial.id)]


def test_nobody_sees_anything_without_signing_in(decided):
    for address in addresses(decided):
        response = Client().get(address)

        assert response.status_code == 401 or "/accounts/login/" in response["Location"], address


def test_a_viewer_changes_nothing(decided):
    viewer = browser_of(decided.colleague(decided.customer, "viewer"))
    answers = {"text": "Hello", "name": "n", "why": "w", "password": "a long test password"}
    events = chain_of(decided.id).length

    for address in addresses(decided):
        assert viewer.get(address).status_code < 500, address
        assert viewer.post(address, answers).status_code < 500, address

    assert chain_of(decided.id).length == events
    assert viewer.get(decided.url("report", 1)).status_code == 200


def test_users_text_stays_text_on_every_page(db):
    mark = "<script>alert(1)</script>"
    parties = Parties(title=mark)
    parties.agree()
    parties.run({**rates(101, 99), "notes.txt": mark}, command=mark, note=mark)
    trials.comment(parties.customer, "plan", mark)
    parties.decide("rejected", remarks=mark)
    client = browser_of(parties.customer)

    for address in (*addresses(parties), parties.url("file", "r1", "notes.txt"), "/"):
        response = client.get(address)
        if response.get("Content-Type", "").startswith("text/html"):
            assert mark not in response.text, address


def test_a_token_is_for_one_trial_and_can_be_revoked(agreed):
    other, _ = trials.start_trial(agreed.supplier, "Another", Side.SUPPLIER)
    api = agreed.api()
    assert api.get(agreed.url("api-trial")).json()["title"] == "Delivery 1"
    assert api.get(f"/api/v1/trials/{other.id}/").status_code == 404

    accounts.revoke_token(agreed.customer, Token.objects.get().id)
    assert api.get(agreed.url("api-trial")).status_code == 200
    accounts.revoke_token(agreed.supplier, Token.objects.get().id)

    refused = api.get(agreed.url("api-trial"))
    assert (refused.status_code, "revoked" in refused.json()["detail"]) == (401, True)


def test_a_person_who_is_removed_loses_pages_and_tokens(agreed):
    engineer = agreed.colleague(agreed.supplier, "engineer")
    browser, api = browser_of(engineer), agreed.api(engineer)

    accounts.change_role(agreed.supplier, engineer.id, None)

    assert browser.get(agreed.url("trial")).status_code == 404
    assert api.get(agreed.url("api-trial")).status_code == 401
