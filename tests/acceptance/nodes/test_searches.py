import io
import json
from datetime import timedelta
from zipfile import ZipFile

import pytest
from django.test import Client
from pypdf import PdfReader

from acceptance.common import clock
from acceptance.fleet.gauges import Gauges
from acceptance.fleet.services import maintenance
from acceptance.jobs import services as jobs
from acceptance.nodes.services import enrolment
from acceptance.review.reports import illustrations
from acceptance.review.rounds import outstanding
from acceptance.review.services.conditions import Stipulation
from acceptance.review.situation import situation_of
from acceptance.trials.services import joint, rounds
from acceptance.trials.storing import files, runs
from evidence.archive.verify import verify
from tests.acceptance.nodes.agent import enrol
from tests.acceptance.parties import AGREE, browser_of, stored
from tests.evidence.searches import ALL, PLAN, TESTS, rate


def diagnose(parties, nodes, outputs, **fields):
    """Registered as it starts, as an agent's run is."""
    described = parties.description(
        stage="fabric", nodes=nodes, diagnosis=True, status="running", ended=None
    )
    with clock.set_to(described.start):
        actor = rounds.routed(parties.supplier, described)
        run, _ = runs.register_run(actor, described)
    with parties.later():
        files.add_files(actor, run, stored(outputs))
        ending = {"status": "completed", "ended": clock.iso(clock.now()), **fields}
        runs.close_run(actor, run, ending)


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
    browser = browser_of(slow.supplier)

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
    assert "60 % of similar groups" in tree
    assert "n6 is the culprit." in page("node", "n6")
    assert "n5 is not the culprit" in page("node", "n5")
    assert "Look at n6 before anything is changed" in page("node", "n5")
    assert slow.url("repair") not in page("node", "n5")
    for place in (["trial"], ["finding", 1], ["node", "n6"]):
        assert f"{slow.url('repair')}?node=n6&amp;stages=fabric" in page(*place)
    first = page("trial")
    assert "The servers failed together, and the search points to n6:" in first
    assert 'aria-label="n6: Failed, and the culprit"' in first
    assert first.count("◆ Culprit") == 1

    slow.decide("rejected")
    verified = verify(archive := slow.archive(tmp_path / "archive.zip"))
    with ZipFile(archive) as bag:
        report = next(name for name in bag.namelist() if name.endswith("report.pdf"))
        pages = PdfReader(io.BytesIO(bag.read(report))).pages
    assert any("n6 did badly in 3 tests" in one.extract_text() for one in pages)
    assert not verified.problems
    note = next(note for note in verified.notes if "UTC: The search points to n6." in note)
    assert note.startswith("Stage fabric, from 20")
    assert note.endswith("The stage cannot pass until a repair of n6 is recorded.")


def agreed(parties, propose, *arguments, **terms):
    with parties.later():
        proposal = propose(parties.supplier, *arguments, **terms)
        joint.answer(parties.customer, [proposal.id], AGREE)
    return proposal


def repair(parties, node):
    agreed(
        parties, joint.record_repair, node=node, at=parties.time, stages=["fabric"], what="Cable"
    )


def test_after_a_crash_the_pages_ask_for_the_repair_and_a_void_settles_nothing(parties):
    parties.agree(json.dumps(PLAN))
    crashed = parties.run({}, stage="fabric", nodes=ALL, exit_code=3)
    for nodes, figure in TESTS[2:]:
        diagnose(parties, nodes, rate(figure), exit_code=3 if "n6" in nodes else 0)
    parties.run(rate(380), stage="fabric", nodes=ALL)
    jobs.run_due()
    browser = browser_of(parties.supplier)
    own = browser.get(parties.url("node", "n6")).text
    assert "Repeat it once the culprit&#x27;s repair is recorded" in own
    assert "void this one" not in own
    form = browser.get(parties.url("repair"), {"node": "n6", "stages": "fabric"}).context["form"]
    assert (form["node"].value(), form["stages"].value()) == ("n6", ["fabric"])

    void = agreed(parties, joint.void_run, crashed, "It crashed")

    assert "A search points to n6." in str(void)
    assert [n for n, verdict in parties.result.nodes.items() if not verdict.passes] == ["n6"]
    first = browser.get(parties.url("trial")).text
    assert "A repair of n6 is needed" in first
    assert "The search points to n6." in first


def test_a_lucky_retest_closes_no_condition_before_the_culprit_is_repaired(slow):
    for nodes, figure in TESTS[2:]:
        diagnose(slow, nodes, rate(figure))
    deadline = clock.now().date() + timedelta(days=9)
    exception = Stipulation("Mend it", "supplier", deadline, "F-1", requirement="F-1")
    decision = slow.decide("accepted_with_comments", conditions=[exception])

    def retest():
        slow.run(rate(380), stage="fabric", nodes=ALL)
        jobs.run_due()
        return decision.conditions.get().retest.verdict

    assert retest() == "insufficient"
    repair(slow, "n6")
    jobs.run_due()
    assert "Awaits a retest" in browser_of(slow.customer).get(slow.url("finding", 1)).text
    assert retest() == "pass"


def test_a_later_round_makes_a_culprit_good_only_after_work_on_it(parties):
    parties.agree(
        json.dumps(PLAN | {"schedules": [{"id": "s", "stage": "fabric", "every": "1 d"}]})
    )
    first = parties.run(rate(222), stage="fabric", nodes=ALL)
    for nodes, figure in TESTS[2:]:
        diagnose(parties, nodes, rate(figure))
    parties.later(24 * 60)
    parties.run(rate(380), stage="fabric", nodes=ALL)
    jobs.run_due()

    def unmet():
        return outstanding(parties.trial.rounds.get(trial=first.trial_id))

    def gauges():
        samples = [one for family in Gauges(parties.trial).collect() for one in family.samples]
        shown = [one.labels["verdict"] for one in samples if "verdict" in one.labels and one.value]
        return shown, [
            one.labels["node"] for one in samples if "node" in one.labels and not one.value
        ]

    assert unmet() == {"F-1"}
    assert gauges() == (["insufficient"], ["n6"])
    before = situation_of(parties.trial)
    assert (before.tone, before.sentence) == (
        "insufficient",
        "Not proved: a search pointed to n6, and no work on it is entered.",
    )
    assert [step.what for step in before.steps] == ["mends n6 and enters that as maintenance"]
    maintenance.enter(parties.supplier, kind="parts", what="Cable", at=parties.time, nodes=["n6"])
    assert unmet() == set()
    assert situation_of(parties.trial).tone == "pass"
    assert gauges() == (["pass"], [])


def test_a_search_stays_in_the_round_of_its_run(parties):
    schedules = [{"id": "hourly", "stage": "fabric", "every": "1 h"}]
    parties.agree(json.dumps(PLAN | {"schedules": schedules}))
    first = parties.run(rate(222), stage="fabric", nodes=ALL)
    parties.later(90)

    test = parties.run(rate(400), stage="fabric", nodes="n1,n2", diagnosis=True)

    assert parties.trial.rounds.count() > 1
    assert test.trial_id == first.trial_id != parties.id


def test_the_chart_of_a_joint_run_is_not_put_under_its_first_nodes_name(parties):
    parties.agree(json.dumps(PLAN))
    output = (
        "# nThread 1 nGpus 1 minBytes 1024 maxBytes 2048 step: 2(factor) validation: 1\n"
        "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"
        "1024 256 float sum -1 9 222 222 0 9 222 222 0\n"
        "2048 512 float sum -1 9 223 223 0 9 223 223 0\n"
        "# Out of bounds values : 0 OK\n"
        "# Avg bus bandwidth    : 222\n"
    )
    parties.run({"n1/stdout.log": output}, stage="fabric", nodes=ALL)
    jobs.run_due()

    section = illustrations.of_finding(parties.trial.findings.get())

    assert (section.title, section.lead) == ("Links between the servers", "")
    assert len(section.pictures) == 1
