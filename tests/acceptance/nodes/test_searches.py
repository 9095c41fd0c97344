import io
import json
from zipfile import ZipFile

import pytest
from django.test import Client
from pypdf import PdfReader

from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.nodes.services import enrolment
from acceptance.trials.storing import files, runs
from evidence.archive.verify import verify
from tests.acceptance.nodes.agent import enrol
from tests.acceptance.parties import browser_of, stored
from tests.evidence.searches import ALL, PLAN, TESTS, rate


def diagnose(parties, nodes, outputs, **fields):
    """Registered as it starts, as an agent's run is."""
    described = parties.description(
        stage="fabric", nodes=nodes, diagnosis=True, status="running", ended=None
    )
    with clock.set_to(described.start):
        run, _ = runs.register_run(parties.supplier, described)
    with parties.later():
        files.add_files(parties.supplier, run, stored(outputs))
        ending = {"status": "completed", "ended": clock.iso(clock.now()), **fields}
        runs.close_run(parties.supplier, run, ending)


@pytest.fixture
def slow(parties):
    parties.agree(json.dumps(PLAN))
    parties.run(rate(222), stage="fabric", nodes=ALL)
    return parties


def test_a_nodes_token_learns_how_each_test_went_once_it_is_judged(slow):
    token = enrol(enrolment.issue_code(slow.supplier)).json()["token"]
    client = Client(headers={"Authorization": f"Bearer {token}"})

    def ask(path="searches/fabric/"):
        return client.get(f"/api/v1/trials/{slow.id}/agent/{path}")

    assert ask().json()["is_judged"] is False
    jobs.run_due()
    assert [ask().json()[key] for key in ("run", "outcome", "tests")] == ["r1", "slow", []]
    for nodes, figure in TESTS[1:3]:
        diagnose(slow, nodes, rate(figure))
    assert ask().json()["is_judged"] is False
    assert [len(run["nodes"]) for run in ask("done/").json()["runs"]] == [8]
    jobs.run_due()

    assert ask().json()["tests"][1] == {
        **{"run": "r3", "nodes": ["n5", "n6"], "outcome": "slow"},
        **{"figure": 240, "percent": 60.3},
    }
    assert [len(run["nodes"]) for run in ask("done/").json()["runs"]] == [8]
    assert ask("searches/other/").status_code == 404


def test_the_pages_the_finding_the_report_and_the_archive_name_the_culprit(slow, tmp_path):
    browser = browser_of(slow.customer)

    def page(*place):
        return " ".join(browser.get(slow.url(*place)).text.split())

    jobs.run_due()
    assert "fan-out --search-only" in page("finding", 1)
    assert "No search has been made" in page("culprit-search")
    for nodes, figure in TESTS:
        diagnose(slow, nodes, rate(figure))

    assert slow.result.verdict == "fail"
    assert slow.trial.findings.get().summary.endswith("The search points to n6.")
    for place in (["trial"], ["finding", 1], ["run", "r1"], ["run", "r5"], ["culprit-search"]):
        assert "The search points to n6. The other 7 servers did well together." in page(*place)
    tree = page("culprit-search")
    assert all(f'href="{slow.url("run", f"r{number}")}"' in tree for number in range(1, 10))
    assert "60 % of like groups" in tree
    assert "n6 is the culprit." in page("node", "n6")
    assert "n5 is not the culprit" in page("node", "n5")
    assert "Look at n6 before anything is changed" in page("node", "n5")

    slow.decide("rejected")
    verified = verify(archive := slow.archive(tmp_path / "archive.zip"))
    with ZipFile(archive) as bag:
        report = next(name for name in bag.namelist() if name.endswith("report.pdf"))
        pages = PdfReader(io.BytesIO(bag.read(report))).pages
    assert any("n6 did badly in 3 tests" in one.extract_text() for one in pages)
    assert not verified.problems
    assert any(note.startswith("The search points to n6.") for note in verified.notes)


def test_a_search_stays_in_the_round_of_its_run(parties):
    schedules = [{"id": "hourly", "stage": "fabric", "every": "1 h"}]
    parties.agree(json.dumps(PLAN | {"schedules": schedules}))
    first = parties.run(rate(222), stage="fabric", nodes=ALL)
    parties.later(90)

    test = parties.run(rate(400), stage="fabric", nodes="n1,n2", diagnosis=True)

    assert parties.trial.rounds.count() > 1
    assert test.trial_id == first.trial_id != parties.id
