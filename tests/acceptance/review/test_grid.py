"""A trial's first page: its sentence, its progress, and its grid of servers."""

import io
import re
from html import unescape
from urllib.parse import urljoin

import openpyxl
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from acceptance.jobs import services as jobs
from acceptance.review.grid import shortener, value_in_words
from acceptance.trials.models import EvaluationIndex
from evidence.judging.by_node import NodeResult
from evidence.judging.evaluation import Verdict
from evidence.plan import parse_plan
from tests.acceptance.parties import browser_of, rates
from tests.evidence.bench import table

NODES = [f"n{number}" for number in range(1, 31)]
PLAN = """\
title: Simulated fleet
system: {nodes: "n[1-30]", gpus_per_node: 1, racks: {A: "n[1-10]", "<B>": "n[11-20]"}}
stages: {load: {}, sample: {nodes: [n1, n2]}}
requirements:
  - {id: M, title: Model, stage: sample, metric: work.model, none_of: old, source: specification}
  - {id: R, title: "=Rate <b>", stage: load, metric: work.rate, at_least: 100 GB/s,
     source: specification}
"""


@pytest.fixture
def fleet(parties):
    """n12 is slow, and n30 has not run."""
    parties.agree(PLAN)
    values = [90.5 if node == "n12" else 110 for node in NODES[:-1]]
    parties.run(
        {"rates.csv": table("work.rate", values, "GB/s", node=NODES[:-1])}, nodes=NODES[:-1]
    )
    models = table("work.model", ["=1+1", "new"], node=NODES[:2])
    parties.run({"models.csv": models}, nodes=NODES[:2], stage="sample")
    jobs.run_due()
    return parties


def first_page(parties, query=""):
    return browser_of(parties.customer).get(parties.url("trial") + query)


def grid(page):
    """Each row's cells, as a screen reader says them."""
    body = re.search(r'(?s)<table class="grid".*?<tbody>(.*?)</tbody>', page.text)
    rows = body[1].split("<tr>")[1:] if body else []
    return {
        re.search(r">([\w-]+)</a>", row)[1]: re.findall(
            r'<td[^>]*?(?:title|><a[^>]*label)="(.*?)"', row
        )
        for row in rows
    }


def milestones(parties):
    return [(one.tone, one.note) for one in first_page(parties).context["milestones"]]


def test_problems_come_first_and_those_that_passed_give_way_to_one_line(fleet):
    page = first_page(fleet)

    assert (
        "1 of 30 servers failed: “=Rate <b>” is not met. Evidence is lacking for 1 more server."
        in unescape(page.text)
    )
    assert list(grid(page).items()) == [
        ("n12", ["Failed: 90.5 GB/s", "Does not apply"]),
        ("n30", ["Insufficient evidence", "Does not apply"]),
    ]
    assert "28 more servers." in page.text
    assert not any(tag in page.text for tag in ("<b>", "<B>"))
    cell = re.search(r'<td class="fail wide"><a href="(.*?)"', page.text)[1]
    assert (
        urljoin(fleet.url("trial"), cell) == fleet.url("node", "n12") + "?requirement=R#requirement"
    )
    racks = [(rack.name, rack.servers.count("<a ")) for rack in page.context["servers"]["racks"]]
    assert racks == [("A", 10), ("<B>", 10), ("", 10)]
    assert cell.partition("?")[0] in page.context["servers"]["racks"][1].servers


def test_each_filter_is_in_the_address(fleet):
    kept = {
        "status=insufficient": ["n30"],
        "status=pass&page=2": NODES[21:29],
        "node=N1": ["n1"],
        "node=0": ["n30", "n10", "n20"],
        "node=n[11-12],n3": ["n12", "n3", "n11"],
        "rack=<B>&status=fail": ["n12"],
        "stage=sample": ["n1", "n2"],
        "requirement=M&status=fail": [],
    }

    assert {query: list(grid(first_page(fleet, f"?{query}"))) for query in kept} == kept
    assert "keeps 1 server (Result: Failed)" in first_page(fleet, "?status=fail").text
    assert 'page=2#grid"' in first_page(fleet, "?status=pass").text
    assert "This trial has no “Z”." in first_page(fleet, "?rack=Z").text
    assert "is not a range such as" in first_page(fleet, "?node=n[9-1]").text


def test_the_workbook_has_every_row_that_is_kept_and_no_formula(fleet):
    browser, address = browser_of(fleet.customer), fleet.url("export-grid")

    book, narrowed = (
        openpyxl.load_workbook(io.BytesIO(browser.get(address + query).content))
        for query in ("?page=2", "?rack=A")
    )

    verdicts, values = (list(sheet.values) for sheet in book.worksheets[:2])
    assert [row[3] for row in values[:5]] == [
        "=Rate <b>",
        "At least 100 GB/s",
        "Failed",
        "GB/s",
        "R",
    ]
    assert values[5] == ("n12", "<B>", "Failed", 90.5, "Does not apply")
    assert values[7] == ("n1", "A", "Passed", 110, "=1+1")
    assert [row[3] for row in verdicts[5:]] == ["Failed", "Insufficient evidence"] + ["Passed"] * 28
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert [row[0] for row in narrowed["Verdicts"].values][5:] == NODES[:10]
    assert browser.get(address + "?rack=Z").status_code == 409


def test_the_whole_evaluation_is_read_only_where_no_grid_is_kept(fleet):
    def visit():
        with CaptureQueriesContext(connection) as queries:
            cells = grid(first_page(fleet))
        return cells, any('"trials_evaluation"."outcome"' in one["sql"] for one in queries)

    cells, has_read_it = visit()
    EvaluationIndex.objects.update(version=0, parts={})

    assert not has_read_it
    assert [visit(), visit()] == [(cells, True), (cells, False)]


def test_a_requirements_page_draws_its_values_and_links_its_nodes(fleet):
    page = browser_of(fleet.customer).get(fleet.url("requirement", "R")).text

    assert "29 values from 90.5 GB/s to 110 GB/s" in page
    assert f'"{fleet.url("node", "n12")}?requirement=R#requirement">n12</a>' in page
    limit = float(re.search(r'<line class="fail" x1="(.*?)%"', page)[1])
    (cross,) = re.findall(r'<text class="fail" x="(.*?)%"', page)
    (bar,) = re.findall(r'<path class="pass bars" d="M(\S+)', page)
    assert float(cross) < limit < float(bar)


def test_servers_that_the_plan_only_counts_are_not_left_out(parties):
    parties.agree(
        "title: Counted\nsystem: {nodes: {count: 3}, gpus_per_node: 2}\nstages: {load: {}}\n"
        "requirements: [{id: R, stage: load, metric: work.rate, at_least: 9 GB/s, "
        "source: specification}]"
    )
    assert "More evidence is needed for all 3 servers" in first_page(parties).text
    parties.run(rates(110, 120))
    jobs.run_due()

    page = first_page(parties)

    assert "More evidence is needed for 2 of 3 servers" in page.text
    assert "Over all: insufficient evidence" in page.text
    assert "2 servers that no run has named yet" in page.text
    assert grid(page) == {"gpu-01": ["Passed: 110 GB/s"]}


def test_one_servers_page_shows_the_way_to_the_signatures_and_no_grid(agreed):
    assert [tone for tone, _ in milestones(agreed)] == ["pass", None, None, None, None]
    agreed.run(rates(110, 20))
    assert milestones(agreed)[2] == (None, "Being computed")
    agreed.decide("repeat_after_repair")

    assert [tone for tone, _ in milestones(agreed)] == ["pass", "pass", "fail", "fail", "pass"]
    page = first_page(agreed)
    assert not grid(page)
    assert "2 values from 20 GB/s to 110 GB/s" in page.text
    assert "records each repair, and runs the tests" in page.text

    agreed.run(rates(110, 120))
    jobs.run_due()
    assert [note for _, note in milestones(agreed)[3:]] == [
        "No further one is proposed",
        "Decision 1 is signed",
    ]


def test_servers_that_are_not_delivered_are_neither_passed_nor_lacking(parties):
    tranches = 'tranches: [{name: First, nodes: "n[1-2]"}, {name: Second, nodes: "n[3-30]"}]\n'
    parties.agree(PLAN + tranches)
    parties.run({"a.csv": table("work.rate", [110, 120], "GB/s", node=NODES[:2])}, nodes=NODES[:2])
    models = table("work.model", ["new", "new"], node=NODES[:2])
    parties.run({"models.csv": models}, nodes=NODES[:2], stage="sample")
    jobs.run_due()

    page = first_page(parties)

    assert "28 of 30 servers are not delivered yet" in page.text
    assert "Mark as delivered" in page.text
    assert list(grid(page)) == ["n1", "n2"]
    waiting = grid(first_page(parties, "?status=not_delivered"))
    assert waiting["n3"] == ["Not delivered yet", "Does not apply"]


@pytest.mark.parametrize(
    ("value", "limit", "shown"),
    [
        (335.1465, "300 TFLOP/s", "335.1 TFLOP/s"),
        (335.1465, "335.12 TFLOP/s", "335.15 TFLOP/s"),
        (335.1465, "335100 GFLOP/s", "335.15 TFLOP/s"),
        (299.99996, "300 TFLOP/s", "299.99996 TFLOP/s"),
    ],
)
def test_a_cell_is_rounded_but_never_onto_or_across_its_limit(value, limit, shown):
    rule = parse_plan(PLAN.replace("100 GB/s", limit)).requirements[1]

    assert value_in_words(shortener(rule)(NodeResult(Verdict.PASS, value, "TFLOP/s"))) == shown


def test_a_requirement_that_lacks_evidence_gets_a_wide_column_beside_many_failures(parties):
    rule = "  - {{id: {}, stage: load, metric: {}, at_least: 100 GB/s, source: specification}}\n"
    failing = "".join(rule.format(f"F{number}", "work.rate") for number in range(6))
    head = PLAN.partition("  - ")[0].replace('"n[1-30]"', '"n[1-20]"')
    parties.agree(head + failing + rule.format("G", "work.other"))
    parties.run({"rates.csv": table("work.rate", [90], "GB/s")}, node="n1")
    jobs.run_due()

    page = first_page(parties, "?node=n1").text

    head = page[page.index('<table class="grid"') :]
    assert re.findall(r">\s*(F\d|G)\s*<", head)[:4] == ["F0", "F1", "F2", "G"]
