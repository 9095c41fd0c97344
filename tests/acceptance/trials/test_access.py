import evidence
from acceptance.accounts import services as accounts
from acceptance.accounts.models import Token
from acceptance.nodes.services import enrolment
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from tests.acceptance.nodes.agent import Agent, enrol
from tests.acceptance.parties import browser_of, organisation, rates


def test_another_organisation_lists_only_its_own_trials(agreed):
    stranger = organisation("stranger")
    own_trial, actor = trials.start_trial(stranger, "Their own", Side.CUSTOMER)

    for client in (browser_of(stranger), agreed.api(actor)):
        listed = client.get("/api/v1/trials/").json()["results"]
        assert [trial["id"] for trial in listed] == [str(own_trial.id)]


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


def test_who_leaves_loses_every_way_in_and_their_signatures_hold(parties, tmp_path):
    administrator = parties.supplier
    leaver = parties.supplier = parties.colleague(administrator, "signatory")
    parties.agree()
    parties.run(rates(110, 120))
    parties.decide()
    browser, api, agent = browser_of(leaver), parties.api(leaver), Agent(parties, leaver)
    code = enrolment.issue_code(leaver)

    accounts.change_role(administrator, leaver.id, None)

    assert browser.get(parties.url("trial")).status_code == 404
    assert api.get(parties.url("api-trial")).status_code == 401
    assert (agent.open().status_code, enrol(code).status_code) == (401, 403)
    assert evidence.verify(parties.archive(tmp_path / "archive.zip")).intact
    assert leaver.user.name in browser_of(parties.customer).get(parties.url("decision", 1)).text
