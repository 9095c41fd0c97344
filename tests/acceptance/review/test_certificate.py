import io
import json
from datetime import timedelta

from pypdf import PdfReader

import evidence
from acceptance.accounts import services as accounts
from acceptance.backup.references import named_files
from acceptance.cli import main
from acceptance.common import blobs, clock
from acceptance.jobs import services as jobs
from acceptance.review.models import Outcome, Report
from acceptance.review.services import certificates, decisions
from acceptance.review.services.conditions import Stipulation
from acceptance.signing import services as signing
from acceptance.trials.models import Trial
from acceptance.trials.services import plans
from evidence.signoff import annex
from tests.acceptance.parties import AGREE, PASSWORD, PLAN, browser_of, picture, rates
from tests.evidence.bench import table, uuid

TERMS = """\
certificate:
  order_number: PO-0042
  contract_number: K-7
  acceptance_words: The buyer takes the goods.
  warranty_start: on acceptance
  payment_milestone: 40 % within 30 days
"""


def condition(text="A part is on order.", requirement="C-1"):
    deadline = (clock.now() + timedelta(days=14)).date()
    return Stipulation(text, "supplier", deadline, requirement, (), requirement)


def serials(*numbers):
    """A synthetic inventory."""
    rows = (f"{at}, {uuid(number)}, SN{number}\n" for at, number in enumerate(numbers))
    return {"cards.csv": "index, uuid, serial\n" + "".join(rows)}


def issued(decision):
    jobs.run_due()
    return PdfReader(blobs.path_of(Report.objects.get(proposal=decision.proposal).sha256))


def words_on(page):
    return " ".join(page.extract_text().split())


def sign_for_all(decision, *actors):
    for actor in actors:
        decisions.sign_decision(actor, decision, AGREE, password=PASSWORD)


def test_page_one_says_what_was_signed_whatever_changes_afterwards(parties, tmp_path, capsys):
    accounts.set_letterhead(parties.customer, "Buyer Holdings Ltd", io.BytesIO(picture()))
    parties.agree(PLAN.replace("[gpu-01]", '"gpu-[01-03]"') + TERMS)
    for number, rate in enumerate((120, 90, 20), 1):
        parties.run(rates(110, rate) | serials(2 * number, 2 * number + 1), node=f"gpu-0{number}")
    terms = {"nodes": {"gpu-03": Outcome.REJECTED}, "conditions": [condition()]}
    decision = parties.propose_decision("accepted_with_comments", **terms)
    logo = decision.proposal.content["certificate"]["parties"]["customer"]["logo"]
    accounts.set_letterhead(parties.customer, "Renamed plc", remove_logo=True)
    browser, address = browser_of(parties.customer), parties.url("decision", 1)
    shown = " ".join(browser.get(address).text.split())
    browser.post(address, {"password": PASSWORD, "job_title": "Head of Finance"})
    browser.post("/accounts/", {"job_title": "Retired", "time_zone": "UTC"})
    sign_for_all(decision, parties.supplier)

    report = issued(decision)

    first, second = map(words_on, report.pages[:2])
    for words in (
        *("Buyer Holdings Ltd", "PO-0042", "K-7", "2 of 3 servers accepted", "40 % within 30 days"),
        *("1 of the 2 with exceptions", "1 not accepted (rejected)", "The buyer takes the goods."),
        *("For the accepted servers only", "A part is on order."),
    ):
        assert words in first
        assert words in shown
    assert f"{clock.now():%Y-%m-%d}, the day of acceptance" in first
    assert "Head of Finance" in first
    (printed_logo,) = report.pages[0].images
    assert not printed_logo.indirect_reference["/Interpolate"].value  # as PDF/A demands
    assert ("password" in first, "password" in second) == (False, True)
    assert f"(page {len(report.pages)})" in first
    listed = words_on(report.pages[-1])
    assert [f"SN{number}" in listed for number in range(2, 8)] == [True] * 4 + [False] * 2
    assert report.attachments["annex.csv"] == [browser.get(parties.url("annex", 1)).getvalue()]
    assert logo in {sha256 for sha256, *_ in named_files(parties.id)}
    assert main(["verify", str(parties.archive(tmp_path / "archive.zip"))]) == 0
    assert "Order PO-0042: 2 of 3 servers accepted, 1 with exceptions." in capsys.readouterr().out


def test_where_nothing_is_accepted_nothing_is_said_to_be_and_nothing_starts(parties):
    parties.agree(PLAN + TERMS)
    parties.run(rates(110, 120))

    parties.propose_decision("rejected")

    shown = browser_of(parties.customer).get(parties.url("decision", 1)).text
    assert all(one in shown for one in ("Notice of non-acceptance", "0 of 1 server", "PO-0042"))
    assert not any(one in shown for one in ("takes the goods", "40 %", "Warranty", "annex"))


def test_servers_that_the_plan_counts_and_no_run_names_are_not_accepted(parties):
    parties.agree(PLAN.replace("[gpu-01]", "{count: 3}"))
    parties.run(rates(110, 120))

    decision = parties.propose_decision("accepted_with_comments", conditions=[condition()])

    assert str(certificates.outcomes_of(decision).count) == "1 of 3 servers accepted"


def test_a_second_certificate_names_the_first_and_what_it_accepted_already(agreed, monkeypatch):
    monkeypatch.setattr("acceptance.review.reports.issuing._issue", lambda *_: None)
    monkeypatch.setattr("acceptance.review.reports.issuing.render_pdf", lambda *_: b"")
    agreed.run(rates(110, 120))
    first = agreed.decide()
    assert agreed.propose_decision() == first

    agreed.propose_decision(remarks="Once more.")

    shown = " ".join(browser_of(agreed.customer).get(agreed.url("decision", 2)).text.split())
    assert "No server is newly accepted:" in shown
    assert f"No. {first.report_id} of" in shown


def test_the_proposer_is_told_what_finance_would_miss(agreed):
    accounts.set_letterhead(agreed.supplier, "Seller GmbH")

    page = browser_of(agreed.customer).get(agreed.url("propose-decision")).text

    assert "The customer has no legal name" in page
    assert f"/organisations/{agreed.customer.organisation.id}/legal-name/" in page
    assert "The plan names no order number." in page
    assert "The supplier has no legal name" not in page


def test_verify_finds_a_certificate_that_a_portal_drew_up_wrongly(agreed, monkeypatch, tmp_path):
    draw_up = certificates.draw_up

    def wrongly(*given):
        own = draw_up(*given)
        rows = blobs.verified_path(own["annex"]).read_bytes().replace(b"SN2", b"SN3")
        return own | {
            "count": own["count"] | {"accepted": 2},
            "payment_milestone": "All of it",
            "annex": blobs.store(io.BytesIO(rows + b"gpu-09,Server,,,SN9,,\r\n")).sha256,
        }

    monkeypatch.setattr(certificates, "draw_up", wrongly)
    agreed.run(rates(110, 120) | serials(1, 2))
    decision = agreed.propose_decision()

    result = evidence.verify(agreed.archive(tmp_path / "archive.zip"))

    said = " ".join(problem.message for problem in result.problems)
    assert "The signed outcomes make it 1 of 1" in said
    assert "departs from the plan in its payment milestone" in said
    assert "does not list exactly the servers" in said
    assert "does not follow from the raw files for gpu-01 and gpu-09" in said
    assert not hasattr(decision.proposal, "packing")


def test_a_decision_proposed_before_there_were_certificates_can_finish(
    agreed, monkeypatch, tmp_path
):
    propose, statement_text = signing.propose, signing.statement_text

    def as_before(*given, content, **rest):
        return propose(
            *given, content={k: content[k] for k in content if k != "certificate"}, **rest
        )

    agreed.run(rates(110, 120))
    with monkeypatch.context() as patch:
        patch.setattr(signing, "propose", as_before)
        patch.setattr(
            signing, "statement_text", lambda *a: statement_text(*a).replace('"job_title":"",', "")
        )
        decision = agreed.propose_decision()
        sign_for_all(decision, agreed.customer)
    assert "job_title" not in json.loads(decision.proposal.statements.get().document)
    accounts.set_letterhead(agreed.customer, "Never signed Ltd")

    browser_of(agreed.supplier).post(agreed.url("decision", 1), {"password": PASSWORD})

    first = words_on(issued(decision).pages[0])
    assert "1 of 1 server accepted" in first
    assert "Never signed" not in first
    assert evidence.verify(agreed.archive(tmp_path / "archive.zip")).intact


def crowded(parties, nodes, gpus):
    """Every text at its limit, in the widest letter. Gives the signed decision."""
    signers = [parties.customer, parties.supplier]
    for number in range(4):
        signers.append(parties.colleague(signers[number % 2], "signatory", f"signer{number}"))
    for actor in signers:
        actor.user.name, actor.user.job_title = "W" * 200, "W" * 100
        actor.user.save()
    for actor in signers[:2]:
        accounts.set_letterhead(actor, "W" * 200, io.BytesIO(picture(size=(300, 300))))
    named = {one: [a.user.email for a in signers if a.party == one] for one in parties.trial.sides}
    terms = {"order_number": "W" * 80, "contract_number": "W" * 80, "payment_milestone": "W" * 200}
    terms |= {"acceptance_words": "Ш" * 800, "warranty_start": "2027-03-01"}
    version = parties.propose(
        PLAN.replace(
            "[gpu-01], gpus_per_node: 2", f"{json.dumps(nodes)}, gpus_per_node: {gpus}"
        ).replace("each: gpu", "each: node")
        + f"signing: {json.dumps(named)}\ncertificate: {json.dumps(terms, ensure_ascii=False)}\n"
    )
    for actor in signers:
        with parties.later():
            plans.sign_plan(actor, version, AGREE, password=PASSWORD)
    values = [90 if place < 5 else 110 for place in range(len(nodes))]
    parties.run({"rates.csv": table("work.rate", values, "GB/s", node=nodes)}, nodes=nodes)
    others = (Outcome.REJECTED, Outcome.REPEAT_AFTER_REPAIR, Outcome.INSUFFICIENT_EVIDENCE)
    decision = parties.propose_decision(
        "accepted_with_comments",
        nodes=dict(zip(nodes[1:], others, strict=False)),
        conditions=[condition(), *(condition(f"{n} " + "word " * 30, None) for n in range(29))],
        remarks="A line.\n" * 40,
    )
    sign_for_all(decision, *signers)
    return decision


def test_the_fullest_certificate_fits_on_page_one_and_says_where_the_rest_is(parties):
    Trial.objects.update(title="W" * 200, simulated=True)
    nodes = [f"{'W' * 60}-{number}" for number in range(8)]

    report = issued(crowded(parties, nodes, gpus=100))

    pages = [words_on(page) for page in report.pages]
    assert "5 of 8 servers accepted" in pages[0]
    assert pages[0].count("Ш") == 800
    assert "Signed electronically" in pages[0]
    assert "Signatures, and how to check them" in pages[1]
    conditions = next(n for n, page in enumerate(pages, 1) if "How it closes" in page)
    assert f"The report has them all in full (page {conditions})" in pages[0]
    assert "Its 505 rows are in the file annex.csv" in pages[-1]
    assert len(list(annex.from_csv(report.attachments["annex.csv"][0]))) == 505
