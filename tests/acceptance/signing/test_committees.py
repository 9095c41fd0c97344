import html
import re
import subprocess
from datetime import timedelta

import pytest

from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.services import decisions
from acceptance.signing import keys
from acceptance.trials.services import plans
from tests.acceptance.parties import AGREE, DECLINE, PASSWORD, PLAN, browser_of, rates
from tests.acceptance.ssh import SshKey

COMMITTEE = PLAN + "signing: {customer: [buyer@example.org, CFO@example.org]}\n"
KEYS_REQUIRED = PLAN + "signing: {keys: required}\n"


@pytest.fixture
def committee(parties):
    parties.cfo = parties.colleague(parties.customer, "signatory", "cfo")
    version = parties.propose(COMMITTEE)
    for actor in (parties.customer, parties.supplier, parties.cfo):
        assert parties.trial.plan is None
        with parties.later():
            plans.sign_plan(actor, version, AGREE, password=PASSWORD)
    parties.run(rates(110, 120))
    return parties


def test_only_the_named_people_sign_and_all_of_them_must(committee):
    decision = committee.decide()
    other = committee.colleague(committee.customer, "signatory")

    with pytest.raises(Refused, match=r"waits only for cfo@example\.org"):
        decisions.sign_decision(other, decision, AGREE, password=PASSWORD)
    assert "Review the decision" in browser_of(committee.cfo).get("/").text
    assert "Review the decision" not in browser_of(committee.customer).get("/").text
    decisions.sign_decision(committee.cfo, decision, AGREE, password=PASSWORD)
    assert decision.proposal.is_agreed


def test_one_member_can_decline_with_a_reason(committee):
    decision = committee.decide()

    decisions.sign_decision(committee.cfo, decision, DECLINE, password=PASSWORD, reason="Too loud")

    assert decision.proposal.why_closed == "cfo for the customer declined: Too loud"


def test_new_evidence_before_the_last_signature_voids_the_others_visibly(committee):
    committee.decide()

    committee.run(rates(111, 121))
    jobs.run_due()

    assert browser_of(committee.cfo).get(committee.url("decision", 1)).text.count("Void:") == 2


def test_a_new_version_cannot_drop_a_member_without_them(committee):
    version = committee.agree(PLAN)

    assert version.proposal.outstanding == {"customer": ["cfo@example.org"]}


def test_a_plan_cannot_name_someone_who_could_not_sign(parties):
    with pytest.raises(Refused, match=r"cfo@example\.org cannot sign for the customer"):
        parties.propose(COMMITTEE)
    with pytest.raises(Refused, match="must first add one"):
        parties.propose(KEYS_REQUIRED)


def test_a_plan_that_requires_keys_takes_only_those_that_it_fixed(parties, tmp_path):
    own, others = (SshKey(tmp_path, actor) for actor in (parties.customer, parties.supplier))
    version = parties.propose(KEYS_REQUIRED)
    later, proposal = SshKey(tmp_path, parties.customer), version.proposal
    with clock.set_to(clock.now() - timedelta(minutes=16)):
        stale = own.on(proposal)
    others.actor = parties.customer

    for signature, words in [
        ({"password": PASSWORD}, "one of the keys"),
        ({"by_key": later.on(proposal)}, "not this statement's signature"),
        ({"by_key": others.on(proposal)}, "not this statement's signature"),
        ({"by_key": own.on(proposal, DECLINE)}, "not this statement's signature"),
        ({"by_key": stale}, "out of date"),
    ]:
        with pytest.raises(Refused, match=words):
            plans.sign_plan(parties.customer, version, AGREE, **signature)
    with pytest.raises(Refused, match="someone else's"):
        keys.add_key(parties.supplier.user, "Theirs", own.key)
    assert not proposal.statements.exists()


def test_the_pages_command_signs_whatever_the_reason_says(parties, tmp_path):
    key = SshKey(tmp_path, parties.customer)
    version, page = parties.propose(), browser_of(parties.customer)
    answers = {"method": "ssh", "reason": "It's $(touch ran) 'fine'\r\n成功", "decline": ""}

    shown = page.post(parties.url("sign-plan", 1), answers).text
    command = html.unescape(re.search(r'id="ssh-command">(.*?)</pre>', shown, re.S)[1])
    command = command.replace("~/.ssh/id_ed25519", str(key.path))
    printed = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    answers["at"] = re.search(r'name="at" value="(.*?)"', shown)[1]
    page.post(
        parties.url("sign-plan", 1), {**answers, "signature": printed.stderr + printed.stdout}
    )

    statement = version.proposal.statements.get()
    assert (statement.stance, statement.proof["key"]) == ("decline", key.key["id"])
    assert not (tmp_path / "ran").exists()
