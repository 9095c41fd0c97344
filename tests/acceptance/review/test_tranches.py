"""An order that is delivered, decided and certified in tranches. All figures are simulated."""

import copy
import html
import io
import re
from datetime import timedelta

import openpyxl
import pytest
from django.template.loader import render_to_string
from pypdf import PdfWriter

import evidence
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.editor import drafts
from acceptance.jobs import services as jobs
from acceptance.review.archives import archive
from acceptance.review.models import Outcome
from acceptance.review.reports import issuing, report_content
from acceptance.review.services import certificates, conditions, decisions, packing_lists
from acceptance.review.services.conditions import Stipulation
from acceptance.review.situation import situation_of
from acceptance.review.tranches import is_decided, standings_of
from acceptance.trials.services import joint, tranches
from evidence.archive.audit import Audit
from evidence.archive.tranches import part_decided
from evidence.documents.tree import load_tree
from evidence.errors import BrokenProof
from evidence.signoff.order import Order
from tests.acceptance.parties import AGREE, PASSWORD, browser_of

PLAN = """\
title: Four simulated servers
system: {{nodes: "{nodes}", gpus_per_node: 0}}
certificate: {{payment_milestone: The rest, warranty_start: on acceptance}}
stages: {{load: {{}}, cluster: {{}}}}
artifacts: [{{id: rates, title: Rates, stage: all, owner: supplier, files: rates.csv}}]
requirements:
  - {{id: C-1, title: Rate, stage: load, metric: work.rate, at_least: 100, source: specification}}
  - {{id: W-1, title: Joint rate, stage: cluster, metric: work.joint, each: run, at_least: 100,
     source: specification}}
"""


def plan(first="n[1-2]", second="n[3-4]", nodes="n[1-4]"):
    listed = f'{{name: Rack A, nodes: "{first}", payment_milestone: 40 % of the price}}'
    listed += f', {{name: Rack B, nodes: "{second}"}}' if second else ""
    return PLAN.format(nodes=nodes) + f"tranches: [{listed}]\n"


def load(parties, node, value=120):
    parties.run({"rates.csv": f"metric,value\nwork.rate,{value}\n"}, node=node)


def together(parties, nodes="n[1-4]"):
    parties.run({"rates.csv": "metric,value\nwork.joint,120\n"}, stage="cluster", nodes=nodes)


def deliver(parties):
    for actor in (parties.supplier, parties.customer):
        with parties.later():
            tranches.mark_delivered(actor, "Rack B")


def situation(parties):
    jobs.run_due()
    return situation_of(parties.trial)


def page(client, url):
    return " ".join(html.unescape(client.get(url).text).split())


def sign(parties, decision):
    jobs.run_due()
    for actor in (parties.customer, parties.supplier):
        with parties.later():
            decisions.sign_decision(actor, decision, AGREE, password=PASSWORD)


def certificate(decision):
    """The words of the report's first page, without laying it out."""
    decision = decision.trial.decisions.get(id=decision.id)
    text = render_to_string(
        "report/certificate.html", report_content.heading(decision.evaluation, decision)
    )
    tone = re.search(r"outcome-box (\w+)", text)[1]
    return tone, " ".join(html.unescape(re.sub("<[^>]+>", " ", text)).split())


def verified(decision, folder):
    jobs.run_due()
    decision = decision.trial.decisions.get(id=decision.id)
    (folder / "archive.zip").write_bytes(b"".join(archive.stream(decision)))
    return evidence.verify(folder / "archive.zip")


def repair(parties, node):
    at = parties.time
    for actor in (parties.supplier, parties.customer):
        with parties.later():
            joint.record_repair(actor, node=node, at=at, stages=["load"], what="A new card")


def second_rack(parties):
    deliver(parties)
    load(parties, "n3")
    load(parties, "n4")
    together(parties)


@pytest.fixture
def blank_reports(monkeypatch):
    """Laying one out takes most of a test's time."""
    writer, pdf = PdfWriter(), io.BytesIO()
    writer.add_blank_page(100, 100)
    writer.write(pdf)
    for name in ("render_pdf", "render_addendum"):
        monkeypatch.setattr(issuing, name, lambda *_: pdf.getvalue())


def test_an_order_in_two_tranches_reaches_both_certificates(parties, tmp_path):
    customer, supplier = browser_of(parties.customer), browser_of(parties.supplier)

    def decide():
        (step,) = (one for one in situation(parties).steps if one.button == "Propose the decision")
        assert "only, “Rack" in page(customer, step.url)
        answers = {"evaluation": parties.trial.evaluation_id, "outcome": "accepted"}
        with parties.later():
            url = customer.post(step.url, answers).url
        sign(parties, decision := parties.trial.decisions.last())
        jobs.run_due()
        return decision, page(customer, url)

    parties.agree(plan())
    load(parties, "n1")
    load(parties, "n2")
    assert situation(parties).tone != "pass"
    assert parties.trial.evaluation.owed == {}
    assert 'aria-label="Waits for a later tranche"' in page(customer, parties.url("trial"))
    first, words = decide()
    assert "2 of 2 servers accepted" in words
    assert "40 % of the price" in words
    assert "The rest" not in words
    assert first.tranche["to_come"] == {"cluster": ["W-1"]}
    assert not is_decided(parties.trial)
    assert not parties.trial.findings.exists()
    with pytest.raises(Refused, match="every tranche"):
        decisions.start_follow_up(parties.customer, first, "Later")

    load(parties, "n3")
    load(parties, "n4")
    assert "runs of n3 and n4 have arrived" in situation(parties).steps[0].what
    with pytest.raises(Refused, match="not delivered yet"):
        parties.propose_decision(tranche="Rack B")
    for client, button in ((supplier, "Mark as delivered"), (customer, "Confirm the delivery")):
        assert button in page(client, parties.url("trial"))
        with parties.later():
            client.post(parties.url("mark-delivered"), {"tranche": "Rack B"})
    with pytest.raises(Refused, match="W-1 did not pass"):
        parties.propose_decision(tranche="Rack B")
    together(parties)
    second, words = decide()

    assert "The rest" in words
    now = situation(parties)
    assert (now.tone, now.steps, now.has_moved_on) == ("pass", [], False)
    assert "4 of 4 servers accepted" in now.sentence
    assert is_decided(parties.trial)
    listed = parties.api().get(parties.url("api-tranches")).json()
    assert [(one["name"], one["decision"]) for one in listed] == [("Rack A", 1), ("Rack B", 2)]
    for decision, nodes in ((first, ["n1", "n2"]), (second, ["n3", "n4"])):
        found = verified(decision, tmp_path)
        assert (found.problems, found.signed, found.cautions) == ([], True, [])
        assert (found.tranche["nodes"], found.servers.accepted) == (nodes, 2)
    assert certificate(second)[0] == "pass"
    assert "Due from the start" not in page(customer, parties.url("decisions"))
    later, _ = decisions.start_follow_up(parties.customer, second, "Later")
    assert list(later.baseline.brief.nodes) == ["n1", "n2", "n3", "n4"]

    whole, content = parties.trial.evaluation, copy.deepcopy(first.proposal.content)
    content["tranche"]["nodes"].append("n3")
    terms = (content, whole.plan_version.plan, first.evaluation.result, whole.result)
    with pytest.raises(BrokenProof, match="otherwise than the plan"):
        part_decided(Audit({}), *terms)


def test_a_failed_server_moves_to_a_later_tranche_with_its_failure(parties, blank_reports):
    parties.agree(plan())
    load(parties, "n1")
    load(parties, "n2", 50)
    jobs.run_due()
    answers = {"evaluation": parties.trial.evaluation_id, "outcome": "accepted"}
    url = standings_of(parties.trial)[0].propose_url
    with parties.later():
        browser_of(parties.customer).post(url, answers | {"apart_fail": "repeat_after_repair"})
    sign(parties, parties.trial.decisions.get())

    with pytest.raises(Refused, match="accepted server cannot move"):
        parties.propose(plan("n2", "n[1,3-4]"))
    drafts.start(parties.customer, load_tree(plan("n2", "n[1,3-4]")).root)
    draft = page(browser_of(parties.customer), parties.url("draft"))
    assert "cannot be saved as it stands" in draft
    assert "n1 moves from Rack A to Rack B" in draft
    assert "Judged differently" not in draft
    with pytest.raises(Refused, match="must keep its name"):
        parties.propose(plan().replace("Rack A", "Rack C"))
    customer, version = browser_of(parties.customer), parties.propose(plan("n1", "n[2-4]"))
    warning = "“Rack A” loses n2, but its payment milestone stays “40 % of the price”."
    assert warning in page(customer, parties.url("sign-plan", version.number))
    dearer = plan("n1", "n[2-4]").replace("40 %", "70 %")
    warning = "is already certified with the payment milestone “40 % of the price”"
    assert warning in page(customer, parties.url("sign-plan", parties.propose(dearer).number))
    parties.agree(dearer)

    jobs.run_due()
    table = page(customer, parties.url("decisions"))
    for words in ("1 of 2 accepted", "as certified: 40 %", "now says: 70 %", "now gives it 1"):
        assert words in table
    first, second = standings_of(parties.trial)
    assert first.settled
    assert not first.has_moved_on
    assert (second.result.nodes["n2"], situation(parties).tone) == ("fail", "fail")
    assert parties.trial.findings.get().resolved_at is None


def test_a_tranche_is_decided_again_after_its_repair(parties, blank_reports):
    parties.agree(plan())
    load(parties, "n1")
    load(parties, "n2", 50)
    deliver(parties)
    with pytest.raises(Refused, match="Decide “Rack A” first"):
        parties.propose_decision("rejected", tranche="Rack B")
    parties.decide("repeat_after_repair", tranche="Rack A")
    load(parties, "n3")
    assert situation(parties).standings[0].settled

    repair(parties, "n2")
    load(parties, "n2")

    assert situation(parties).steps[0].what == "proposes the decision on “Rack A”"
    _, words = certificate(parties.decide(tranche="Rack A"))
    assert "2 of 4 servers accepted" in situation(parties).sentence
    assert "n2 was repaired and tested again." in words
    assert "does not count" not in words


def test_a_failure_since_acceptance_is_told_until_the_acceptance_is_withdrawn(
    parties, blank_reports, tmp_path
):
    customer = browser_of(parties.customer)
    parties.agree(plan())
    load(parties, "n1")
    load(parties, "n2")
    first = parties.decide(tranche="Rack A")
    second_rack(parties)
    load(parties, "n2", 50)
    failure = "n2 has failed C-1 “Rate” since it was accepted."

    now = situation(parties)
    assert (now.tone, now.sentence.startswith(failure)) == ("fail", True)
    second = parties.propose_decision(tranche="Rack B")
    assert failure in page(customer, parties.url("decision", 2)).partition("The certificate")[0]
    sign(parties, second)

    tone, words = certificate(second)
    assert (tone, f"The rest ✕ {failure}" in words) == ("warn", True)
    found = verified(second, tmp_path)
    assert (found.problems, found.cautions) == ([], [failure])
    now = situation(parties)
    assert (now.tone, now.sentence.startswith(failure)) == ("fail", True)
    assert [(step.party, step.button) for step in now.steps] == [("supplier", "See the findings")]

    _, words = certificate(parties.decide(tranche="Rack A", nodes={"n2": Outcome.REJECTED}))
    assert f"This replaces No. {first.report_id}" in words
    assert "It withdraws the acceptance of: n2" in words
    assert f"No. {first.report_id} already certified this milestone" in words
    assert not any(one in words for one in ("Still to come", "Not tested yet", "Warranty"))
    assert failure not in situation(parties).sentence
    assert "has been replaced" in page(customer, parties.url("decision", 1))
    assert "has been replaced" not in page(customer, parties.url("decision", 2))
    found = verified(first, tmp_path)
    assert (found.problems, "was replaced on" in found.cautions[0]) == ([], True)


def test_the_last_certificate_names_what_is_outstanding(
    parties, blank_reports, monkeypatch, tmp_path
):
    parties.agree(plan())
    load(parties, "n1")
    load(parties, "n2")
    parties.decide(tranche="Rack A")
    second_rack(parties)
    overtaken = parties.propose_decision(tranche="Rack B")
    parties.decide(tranche="Rack A", nodes={"n2": Outcome.REJECTED})
    assert parties.trial.decisions.get(id=overtaken.id).proposal.state == "lapsed"

    tone, words = certificate(parties.propose_decision(tranche="Rack B"))
    assert tone == "warn"
    assert "The rest ! 3 of the order's 4 servers are accepted; n2 is outstanding." in words

    load(parties, "n1", 50)
    monkeypatch.setattr(certificates, "_order", lambda *_: Order(servers=4, accepted=4))
    found = verified(parties.propose_decision(tranche="Rack B"), tmp_path)
    problems = " ".join(one.message for one in found.problems)
    assert "“outstanding”" in problems
    assert "C-1 on n1" in problems


def test_an_order_without_tranches_tells_of_a_later_failure_too(parties, blank_reports):
    parties.agree(PLAN.format(nodes="n[1-2]"))
    load(parties, "n1")
    load(parties, "n2", 50)
    together(parties, "n[1-2]")
    deadline = (clock.now() + timedelta(days=9)).date()
    exception = Stipulation("To be mended", "supplier", deadline, "C-1", requirement="C-1")
    parties.decide("accepted_with_comments", conditions=[exception])
    assert situation(parties).tone == "warn"

    load(parties, "n1", 50)
    now = situation(parties)
    assert (now.tone, now.steps[0].party) == ("fail", "supplier")
    assert now.sentence.startswith("n1 has failed C-1 “Rate” since it was accepted.")


def test_an_order_that_is_cut_short_still_owes_its_whole_cluster(parties, blank_reports):
    parties.agree(plan())
    load(parties, "n1")
    load(parties, "n2")
    parties.decide(tranche="Rack A")

    parties.agree(plan(second="", nodes="n[1-2]"))

    assert not is_decided(parties.trial)
    assert situation(parties).tone == "insufficient"


def test_a_tranches_condition_is_retested_on_what_is_there_and_stays_met(parties, blank_reports):
    parties.agree(plan())
    load(parties, "n1")
    load(parties, "n2", 50)
    deadline = (clock.now() + timedelta(days=9)).date()
    exception = Stipulation("To be mended", "supplier", deadline, "C-1", requirement="C-1")
    decision = parties.decide("accepted_with_comments", conditions=[exception], tranche="Rack A")
    load(parties, "n1")
    load(parties, "n2")
    jobs.run_due()
    with parties.later():
        closure = conditions.propose_closure(parties.customer, decision.conditions.get())
    jobs.run_due()
    for actor in (parties.customer, parties.supplier):
        with parties.later():
            conditions.sign_amendment(actor, closure, AGREE, password=PASSWORD)

    deliver(parties)
    assert situation(parties).tone == "insufficient"
    assert not parties.trial.findings.filter(resolved_at=None).exists()

    load(parties, "n3", 50)
    assert situation(parties).tone == "fail"
    assert "n3" in parties.trial.findings.get(resolved_at=None).nodes


def test_adding_nodes_keeps_the_results_of_those_already_there(parties):
    parties.agree(PLAN.format(nodes="n[1-2]"))
    for node in ("n1", "n2", "n3"):
        load(parties, node)
    together(parties, "n[1-2]")

    parties.agree(PLAN.format(nodes="n[1-3]"))
    parties.agree(PLAN.format(nodes="n[1-4]"))
    load(parties, "n4")

    own, joint = parties.result.requirements
    assert own.nodes == {"n1": "pass", "n2": "pass", "n3": "insufficient", "n4": "pass"}
    assert "before_agreement" in own.reasons
    assert joint.verdict == "insufficient"


def test_tranches_are_written_in_the_editor(parties):
    parties.agree(PLAN.format(nodes="n[1-4]"))
    client = browser_of(parties.customer)
    client.post(parties.url("start-draft"))

    client.post(parties.url("add-to-draft", "tranches"), {"name": "Rack A", "nodes": "n[1-2]"})
    assert "o tranche has n3 and n4" in page(client, parties.url("draft"))
    client.post(parties.url("add-to-draft", "tranches"), {"name": "Rack B", "nodes": "n3, n4"})
    url = client.post(parties.url("draft"), {"after": 1, "carry_over": "on"}).url

    assert "Tranche Rack B: added (nodes n3, n4)" in page(client, url)


def test_a_later_tranche_is_no_difference_is_owed_nothing_and_is_named_in_the_workbook(parties):
    parties.agree(plan())
    for node, serial in (("n1", "SN0001"), ("n3", "SN0003")):
        rows = f"metric,value\nwork.rate,120\nsystem.serial,{serial}\n"
        parties.run({"rates.csv": rows}, node=node)
    packing_lists.add_list(parties.supplier, "list.csv", b"Host,Server serial\nn1,SN0001\n")
    jobs.run_due()
    whole, client = parties.trial.evaluation, browser_of(parties.customer)

    assert packing_lists.serials_document(whole)["counts"] == {"matched": 1, "not_delivered": 1}
    assert packing_lists.serials_document(whole.of_tranche("Rack A"))["counts"] == {"matched": 1}
    assert "Not delivered yet" in page(client, parties.url("packing-list"))
    assert whole.owed == {"supplier": ["Rates of n2"]}
    book = openpyxl.load_workbook(io.BytesIO(client.get(parties.url("export-grid")).content))
    assert {(row[0], row[2]) for row in book["Verdicts"].values} >= {
        ("Server", "Tranche"),
        ("n3", "Rack B"),
    }
