from functools import partial

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.accounts import services as accounts
from acceptance.audit.models import Event
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.access import actor_in
from acceptance.trials.models import Side
from acceptance.trials.services import plans, trials
from tests.acceptance.parties import (
    AGREE,
    DECLINE,
    PASSWORD,
    PLAN,
    Parties,
    browser_of,
    organisation,
    rates,
    stored,
)

STRICTER = PLAN.replace("100 GB/s", "150 GB/s")


def sign(actor, version):
    plans.sign_plan(actor, version, AGREE, password=PASSWORD)


def test_a_plan_is_in_force_only_once_both_have_signed(parties):
    version = parties.propose()
    sign(parties.customer, version)
    sign(parties.customer, version)
    assert parties.trial.plan is None

    sign(parties.supplier, version)

    assert parties.trial.plan == version
    assert version.proposal.statements.count() == 2


def test_a_run_from_before_the_agreement_is_previewed_but_not_judged(parties):
    parties.propose()
    parties.run(rates(101, 102))
    parties.agree()

    assert parties.result.verdict == "insufficient"
    assert "before_agreement" in parties.result.requirements[0].reasons
    assert "Preview" in browser_of(parties.customer).get(parties.url("run", "r1")).text


def test_signing_needs_a_signatory_and_their_password(parties):
    version = parties.propose()
    with pytest.raises(PermissionDenied, match="role of signatory"):
        sign(parties.colleague(parties.customer, "engineer"), version)

    page = browser_of(parties.customer).post(parties.url("sign-plan", 1), {"password": "wrong"})

    assert "That is not your password" in page.text
    assert not version.proposal.statements.exists()


def test_one_person_never_signs_for_both_parties(parties):
    version, both = parties.propose(), parties.colleague(parties.customer, "signatory")
    sign(both, version)
    parties.supplier.organisation.memberships.create(user=both.user, role="administrator")

    with pytest.raises(Refused, match="never signs for both"):
        sign(actor_in(parties.trial, both.user), version)


def test_declining_needs_a_reason_and_ends_the_version(parties):
    version, supplier = parties.propose(), browser_of(parties.supplier)
    answer = {"password": PASSWORD, "decline": ""}
    assert "Say why you decline" in supplier.post(parties.url("sign-plan", 1), answer).text

    supplier.post(parties.url("sign-plan", 1), answer | {"reason": "Too strict."})

    with pytest.raises(Refused, match="for the supplier declined: Too strict"):
        sign(parties.customer, version)


def test_a_signature_never_moves_to_a_newer_version(parties):
    first = parties.propose()
    sign(parties.supplier, first)
    second = parties.propose(STRICTER)

    page = browser_of(parties.customer).post(parties.url("sign-plan", 1), {"password": PASSWORD})

    assert "Version 2 replaces it" in page.text
    assert parties.trial.plan is None
    assert second.proposal.awaited == ["customer", "supplier"]


def test_people_signing_at_once_agree_the_plan_once(at_once):
    parties = Parties()
    version, second = parties.propose(), parties.colleague(parties.customer, "signatory")
    signers = (parties.customer, second, parties.supplier)

    answers = at_once(*(partial(sign, a, parties.trial.plan_versions.get()) for a in signers))

    [refusal] = filter(None, answers)
    assert "already signed" in str(refusal)
    assert parties.trial.plan == version
    assert Event.objects.filter(action="plan.agreed").count() == 1


def test_a_broken_plan_is_explained_and_kept(parties):
    broken = PLAN.replace("at_least", "at_leest")

    page = browser_of(parties.customer).post(
        parties.url("edit-plan"), {"source": broken, "after": 0}
    )

    assert "at_least" in page.text
    assert "at_leest: 100 GB/s" in page.text
    assert not parties.trial.plan_versions.exists()


def test_a_plan_file_saved_by_notepad_reads_like_a_clean_one(parties):
    digest = parties.propose().digest
    file = SimpleUploadedFile("plan.yaml", f"# Mine\n{PLAN}".replace("\n", "\r\n").encode("utf-16"))

    browser_of(parties.supplier).post(parties.url("edit-plan"), {"file": file, "after": 1})

    assert parties.trial.plan_versions.get(number=2).digest == digest


def test_a_stale_form_keeps_its_text_and_can_be_sent_again(parties):
    parties.propose()
    supplier = browser_of(parties.supplier)

    page = supplier.post(parties.url("edit-plan"), {"source": STRICTER, "after": 0})

    assert "saved version 1 while you were editing" in page.text
    assert "150 GB/s" in page.text
    assert 'name="after" value="1"' in page.text


def test_a_changed_threshold_is_shown_in_words_and_needs_new_runs(agreed):
    agreed.run(rates(160, 170))

    agreed.propose(STRICTER)
    assert agreed.result.verdict == "pass"
    page = browser_of(agreed.supplier).get(agreed.url("sign-plan", 2)).text
    assert "100 → 150 GB/s, by the customer" in page
    assert "Loosened" not in page

    agreed.agree(STRICTER)
    assert agreed.result.verdict == "insufficient"


@pytest.mark.parametrize(("carry_over", "verdict"), [(True, "fail"), (False, "insufficient")])
def test_runs_of_unchanged_stages_are_carried_over_by_agreement(agreed, carry_over, verdict):
    agreed.run(rates(101, 99))

    agreed.agree(PLAN.replace("One small", "A small"), carry_over=carry_over)

    assert agreed.result.verdict == verdict
    assert [run.id for run in agreed.result.runs] == ["r1"]


def test_a_near_miss_of_a_metric_gets_a_suggestion(parties):
    parties.propose(PLAN.replace("work.rate", "nccl.busbv"))

    assert "nccl.busbw" in browser_of(parties.supplier).get(parties.url("plan")).text


def test_a_version_whose_signer_has_left_says_so_and_can_be_saved_afresh(parties):
    ana = parties.colleague(parties.customer, "signatory", "ana")
    first = parties.propose(PLAN + "signing: {customer: ana@example.org}\n")
    for actor in (ana, parties.supplier):
        plans.sign_plan(actor, first, AGREE, password=PASSWORD)
    parties.propose(PLAN)
    accounts.change_role(parties.customer, ana.id, None)
    page = browser_of(parties.customer)

    for url in ("/", parties.url("plan")):
        assert "can no longer sign" in page.get(url).text
    with pytest.raises(Refused, match="can no longer sign"):
        parties.propose_decision("insufficient_evidence")
    assert parties.agree(PLAN).number == parties.trial.plan.number == 3


def test_a_signer_is_told_that_the_specification_was_replaced(parties):
    for text in ("Old", "New"):
        parties.propose(specification={"tender.txt": stored({"": text})[0].blob})

    page = browser_of(parties.supplier).get(parties.url("sign-plan", 2)).text

    assert "The specification file tender.txt is replaced." in page
    assert "Only comments" not in page


def test_those_who_must_sign_a_plan_are_mailed(parties, inbox):
    for name in ("ana", "bo"):
        parties.colleague(parties.supplier, "signatory", name)
    parties.colleague(parties.customer, "engineer")

    parties.propose(PLAN + "signing: {supplier: ana@example.org}\n")
    jobs.run_due()

    assert sorted(mail["To"] for mail in inbox) == ["ana@example.org", "buyer@example.org"]
    assert inbox[0]["Subject"] == "Ready to sign in Delivery 1: Plan version 1."


def test_a_party_that_joins_later_is_asked_to_sign_too(db, inbox):
    buyer, seller = organisation("buyer"), organisation("seller")
    _, customer = trials.start_trial(buyer, "Delivery", Side.CUSTOMER)
    plans.propose_plan(customer, PLAN, after=0)

    trials.join_trial(
        accounts.find_invitation(trials.invite_party(customer, "seller@example.org")), seller
    )
    jobs.run_due()

    assert sorted(mail["To"] for mail in inbox) == ["buyer@example.org", "seller@example.org"]


def test_a_declined_change_shows_on_the_home_page_until_another_is_proposed(agreed):
    version = agreed.propose(PLAN.replace("100 GB/s", "120 GB/s"))
    with agreed.later():
        plans.sign_plan(agreed.supplier, version, DECLINE, password=PASSWORD, reason="Too high")

    for actor in (agreed.customer, agreed.supplier):
        assert "declined: Too high" in browser_of(actor).get("/").text
    agreed.propose(PLAN.replace("100 GB/s", "110 GB/s"))
    assert "Too high" not in browser_of(agreed.customer).get("/").text
