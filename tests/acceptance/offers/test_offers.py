import io
import json
import zipfile

import pytest
from pypdf import PdfReader

import evidence
from acceptance.accounts import services as accounts
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.offers.services import add_offer
from acceptance.review.models import Outcome
from acceptance.review.services import decisions
from acceptance.trials.access import actor_in
from acceptance.trials.services import joint, plans, trials, workload
from evidence.views.pictures.workload import side_by_side
from evidence.views.studies.offers import Cell, Line, ranked
from tests.acceptance.parties import AGREE, PASSWORD, browser_of, organisation, stored
from tests.evidence.bench import listing, table

PLAN = """\
# Seller promised a discount.
title: Trial at Seller
system: {nodes: [seller-host-1], gpus_per_node: 2, description: Seller's rack 9}
signing: {supplier: seller@example.org}
stages: {load: {repeats: 2, frozen: {precision: bf16}}}
analyses: [{kind: cost, stage: load, currency: USD, per_gpu_hour: 2.345, other_per_hour: 6.789}]
requirements:
  - {id: T, stage: load, metric: train.throughput, at_least: 90 tokens/s, source: specification}
  - {id: F, title: "Does it fit?", metric: attested, at_least: 3, source: specification}
"""


def measure(parties, *rates, by=None, node="seller-host-1"):
    for rate in rates:
        files = {"log.csv": table("train.throughput", [rate], "tokens/s"), "l.txt": listing(1, 2)}
        parties.run(files, by, node=node, context={"precision": "bf16"})
    with parties.later():
        question = parties.trial.plan.plan.requirements[1]
        return workload.attest(parties.customer, question, "4", "We tried.", "r1/log.csv")


def countersign(parties, answer):
    with parties.later():
        joint.answer(parties.supplier, [answer.id], AGREE)


def send_on(parties, **options):
    """Makes `parties` those of the new trial, and returns its plan with a price filled in."""
    with parties.later():
        trial, parties.customer = add_offer(parties.customer, "Trial", **options)
    parties.id, document = trial.id, trial.drafts.get().document
    document["analyses"][0]["per_gpu_hour"] = 1
    return json.dumps(document)


def test_an_answer_counts_once_the_other_party_has_countersigned(parties):
    parties.agree(PLAN)
    answer = measure(parties, 100, 101)
    assert parties.result.requirements[1].reasons == ("not_attested",)

    countersign(parties, answer)

    assert parties.result.verdict == "pass"
    assert "We tried." in browser_of(parties.supplier).get(parties.url("workload")).text
    with pytest.raises(Refused, match="cannot be held against"):
        workload.attest(parties.customer, parties.trial.plan.plan.requirements[1], "well", "So.")


def test_no_supplier_can_learn_that_another_exists(parties, tmp_path):
    parties.agree(PLAN)
    countersign(parties, measure(parties, 100, 101))
    first, seller = parties.trial, parties.supplier
    jobs.run_due()
    before = browser_of(seller).get("/api/v1/events/").json()
    source, rival = send_on(parties), organisation("rival")
    with parties.later():
        secret = trials.invite_party(parties.customer, rival.user.email)
        trials.join_trial(accounts.find_invitation(secret), rival)
    parties.supplier = actor_in(parties.trial, rival.user)
    parties.agree(source)
    countersign(parties, measure(parties, 120, 121, node="r-1"))
    parties.decide()
    page = f"/comparisons/{first.offer.comparison_id}/"

    with zipfile.ZipFile(parties.archive(tmp_path / "a.zip")) as archive:
        seen = [
            archive.read(name).decode(errors="replace")
            for name in archive.namelist()
            if not name.endswith(".pdf")
        ]
    pages = [parties.url(name) for name in ("trial", "plan", "workload", "trail", "access")]
    seen += [browser_of(rival).get(url).text for url in ("/", "/search/", "/trials/new/", *pages)]

    for telling in ("seller", "2.345", "6.789", str(first.id), "offers", "comparisons/"):
        assert not any(telling in text.lower() for text in seen), telling
    assert browser_of(seller).get("/api/v1/events/").json() == before
    assert [browser_of(one).get(page).status_code for one in (seller, rival)] == [404, 404]
    assert browser_of(rival).get(parties.url("new-offer")).status_code == 404
    assert browser_of(parties.customer).get(page).text.count("★</span> Best") == 2


def test_a_cloud_tried_alone_has_a_report_and_archive_that_say_so(parties, tmp_path):
    parties.agree(PLAN)
    version = parties.propose(send_on(parties, alone_with="Some Cloud"))
    with parties.later():
        plans.sign_plan(parties.customer, version, AGREE, password=PASSWORD)
    measure(parties, 100, 101, by=parties.customer, node="vm")
    decision = parties.propose_decision(Outcome.ACCEPTED)

    with parties.later():
        decisions.sign_decision(parties.customer, decision, AGREE, password=PASSWORD)

    result = evidence.verify(path := parties.archive(tmp_path / "a.zip"))
    assert (result.intact, result.signed, result.parties) == (True, True, ["customer"])
    with zipfile.ZipFile(path) as archive:
        report = archive.read(next(n for n in archive.namelist() if n.endswith("report.pdf")))
    assert "Only one party signed" in PdfReader(io.BytesIO(report)).pages[0].extract_text()
    with pytest.raises(Refused, match="yours alone"):
        trials.invite_party(parties.customer, "x@example.org")


def test_the_delivered_reservation_is_held_to_what_was_tested(parties):
    parties.agree(PLAN)
    measure(parties, 100, 101)
    jobs.run_due()

    source = send_on(parties, partner=parties.supplier.organisation, as_tested=True)

    assert json.loads(source)["system"]["tested"] == {"GPU model": "2 × NVIDIA H100"}


@pytest.mark.parametrize(
    ("second", "passing", "expected"),
    [
        (Cell([3, 4], "USD", runs=2), True, ["best", "behind"]),
        (Cell([2, 4], "USD", runs=2), True, ["tie", "tie"]),
        (
            Cell([0.1, 0.2], "USD", runs=2),
            False,
            ["no other is comparable", "it has not passed its gates"],
        ),
        (Cell([0.1, 0.2], "EUR", runs=2), True, ["no other is comparable", "another currency"]),
        (Cell([0.1], "USD"), True, ["no other is comparable", "one run shows no noise"]),
        (
            Cell([0.1, 0.2], "USD", (("precision", "fp8"),), runs=2),
            True,
            ["no other is comparable", "another workload (precision)"],
        ),
    ],
)
def test_only_like_results_that_passed_are_ranked_and_noise_is_a_tie(second, passing, expected):
    cells = ranked("cost.per_step", [Cell([1, 2], "USD", runs=2), second], [True, passing])

    assert [cell.rank or cell.why_unranked for cell in cells] == expected


def test_a_copy_that_names_the_first_supplier_is_shown_and_refused(parties):
    first = parties.supplier.organisation
    first.name = "AlphaCloud Ltd"
    first.save()
    note = "90 tokens/s, source_note: Alpha cloud quote Q-1182,"
    parties.agree(PLAN.replace("90 tokens/s,", note))
    with pytest.raises(Refused, match="stands in the title"):
        add_offer(parties.customer, "Against AlphaCloud")
    with pytest.raises(Refused, match="another's machine"):
        add_offer(parties.customer, "Trial", as_tested=True)
    source = send_on(parties)

    page = browser_of(parties.customer).get(parties.url("draft")).text

    assert "Alpha cloud quote Q-1182" in page
    assert "“Alpha cloud” stands in Requirement T, Clause or reference." in page
    clean = source.replace("Alpha cloud quote Q-1182", "Clause 4")
    for telling in (source, f"# as at alphacloud\n{clean}", clean.replace("load", "AlphaCloud")):
        with pytest.raises(Refused, match="must not learn"):
            parties.propose(telling)
    with pytest.raises(Refused, match="a file's name"):
        parties.propose(clean, specification={"AlphaCloud.pdf": stored({"": "x"})[0].blob})
    assert parties.propose(clean).number == 1
    assert parties.propose(source, despite_names=True).number == 2


def test_a_supplier_cannot_find_its_rivals_by_naming_them(parties):
    parties.agree(PLAN)
    add_offer(parties.customer, "Trial", alone_with="BetaCloud")
    source = f"{PLAN}description: BetaCloud\n"

    with pytest.raises(Refused, match="must not learn"):
        parties.propose(source)
    assert plans.propose_plan(parties.supplier, source, after=1).number == 2


QUESTIONS = """\
title: Questions
system: {nodes: [a], gpus_per_node: 2}
stages: {load: {}}
requirements:
  - {id: H, title: Hours until support answers, metric: attested, at_most: 24,
     source: specification}
  - {id: S, title: "From 0 to 5, does it fit?", metric: attested, informational: true}
  - {id: N, title: "How many tickets?", metric: attested, informational: true}
"""


def test_answers_are_ranked_the_way_that_their_question_asks(parties):
    for offer, answers in enumerate((("20", "4", "1"), ("2", "3", "2"))):
        if offer:
            trial, parties.customer = add_offer(
                parties.customer, "Delivery 1", parties.supplier.organisation
            )
            parties.id, parties.supplier = trial.id, actor_in(trial, parties.supplier.user)
        questions = parties.agree(QUESTIONS).plan.requirements
        for question, answer in zip(questions, answers, strict=True):
            with parties.later():
                proposal = workload.attest(parties.customer, question, answer, "So.")
            countersign(parties, proposal)
    jobs.run_due()

    page = browser_of(parties.customer).get(f"/comparisons/{trial.offer.comparison_id}/").context

    lines = dict(page["measures"])["Operational fit"]
    ranks = [[cell.rank for cell in line.cells] for line in lines]
    assert ranks == [["behind", "best"], ["best", "behind"], ["", ""]]
    assert page["passing"] == [f"seller: Delivery 1 (offer {number})" for number in (1, 2)]
    for answer in ("9", "-1", "well"):
        with pytest.raises(Refused, match="from 0 to 5"):
            workload.attest(parties.customer, questions[1], answer, "So.")


def test_a_chart_tells_apart_offers_whose_names_begin_alike():
    names = [f"A supplier with a long name: Delivery (offer {number})" for number in (1, 2)]
    cells = ranked("cost.per_step", [Cell([n, n + 1], "USD", runs=2) for n in (1, 5)], [True] * 2)

    picture = side_by_side(Line("cost.per_step", "Cost", cells), names)

    assert f"A is {names[0]}. B is {names[1]}." in picture.caption
