import csv
import io
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

import evidence
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.fleet.services import baselines, maintenance
from acceptance.notices.models import Notice
from acceptance.review.archives.export import export_to_folder
from acceptance.review.services import decisions
from acceptance.trials.access import actor_in
from acceptance.trials.reading import summaries
from tests.acceptance.fleet.watched import NODES, PLAN
from tests.acceptance.parties import AGREE, PASSWORD, browser_of, organisation
from tests.evidence.bench import table
from tests.evidence.bench import uuid as card


def told(kind):
    return {one.email for one in Notice.objects.filter(message__type=kind)}


def test_each_round_has_its_own_verdict_and_reads_only_its_own_files(watched, monkeypatch):
    watched.measure({3: 80})
    assert "round 1 of daily failed" in watched.page("trial")
    watched.next_day()
    read, summarise = [], summaries.summarise
    monkeypatch.setattr(summaries, "summarise", lambda *a: read.append(a[1]) or summarise(*a))

    run = watched.measure()

    assert watched.verdicts() == ["fail", "pass"]
    assert [one.description.id for one in read] == [run.name]
    assert "It still performs as agreed" in watched.page("trial")
    assert told("round.failed") == {"buyer@example.org", "seller@example.org"}


def test_a_missed_round_and_an_absent_node_are_reported(watched):
    watched.next_day()
    watched.measure(nodes=NODES[:3])
    watched.next_day()

    missed, short, _ = watched.trial.rounds.all()
    assert (missed.was_missed, short.was_missed, short.absent) == (True, False, ["n4"])
    assert len(told("round.missed")) == len(told("round.incomplete")) == 2
    link = f'<a href="{watched.url("node", "n4")}">n4</a>'
    assert f"Absent when it was due: {link}" in watched.page("rounds")
    assert "Not proved" in watched.page("trial")


def test_a_late_upload_counts_in_the_round_in_which_it_ran(watched):
    began = watched.time + timedelta(hours=1)
    watched.next_day()

    watched.measure({0: 50}, started=clock.iso(began), ended=clock.iso(began + timedelta(hours=1)))

    assert watched.verdicts() == ["fail", "insufficient"]


def test_a_step_within_the_bound_raises_one_finding_which_ends_with_it(watched):
    for day in range(21):
        watched.measure({5: 95} if 12 <= day < 17 else {}, noise=0.3)
        watched.next_day()
        if day == 16:
            (finding,) = watched.trial.findings.all()
            assert (finding.kind, finding.nodes, finding.resolved_at) == ("drift", ["n3"], None)
            assert "n3, card 1 stepped by -" in finding.summary
            assert "some devices are drifting" in watched.page("trial")

    assert set(watched.verdicts()[:-1]) == {"pass"}
    assert len(told("drift.found")) == 2
    assert "back at their earlier level" in watched.trial.findings.get().resolution


def test_a_rollout_is_detected_calls_for_a_round_and_is_answered(watched):
    watched.measure(noise=0.1)
    watched.next_day()
    watched.driver = "560.2"

    watched.measure(dict.fromkeys(range(8), 96), noise=0.1)
    watched.measure(dict.fromkeys(range(8), 96), noise=0.1, schedule="changed")

    event = watched.trial.maintenance.get()
    assert (event.kind, event.nodes) == ("driver", NODES)
    assert event.what == "Driver changed from v550.1 to v560.2"
    assert watched.verdicts("changed") == ["pass"]
    assert "Yes, worse." in watched.page("maintenance")


def test_a_new_card_has_no_baseline_until_both_sign_one_for_its_node(watched, tmp_path):
    watched.measure()
    first = watched.trial.rounds.get()
    terms = {"nodes": ["n1"], "why": "New card."}
    with pytest.raises(Refused, match="only after remediation"):
        watched.act(baselines.propose, watched.customer, round_id=first.trial_id, **terms)
    watched.next_day()
    watched.cards[0] = 99
    watched.measure({0: 120, 2: 92})
    assert "It is a new device" in watched.page("device", card(99))
    assert "Another card has taken its place" in watched.page("device", card(0))
    second = watched.trial.rounds.get(schedule="daily", number=2)
    proposed = watched.act(baselines.propose, watched.customer, round_id=second.trial_id, **terms)

    for signer in (watched.customer, watched.supplier):
        watched.act(baselines.sign, signer, proposed, AGREE, password=PASSWORD)
        watched.next_day()
        run = watched.measure({0: 120, 2: 92})

    assert watched.verdicts() == ["pass", "insufficient", "insufficient", "pass"]
    values = {row.gpu: row.value for row in run.trial.evaluation.result.requirements[0].values}
    assert (values[card(99)], values[card(2)]) == (100, 92)
    export_to_folder(run.trial, tmp_path)
    layers = [tmp_path / "baseline", tmp_path / "baseline-2"]
    plan = evidence.read_plan(tmp_path / "plan.yaml")
    assert evidence.check(plan, tmp_path / "runs", baseline=layers) == run.trial.evaluation.result


def test_a_cards_history_follows_it_to_another_node(watched):
    watched.measure()
    watched.next_day()
    watched.cards[0], watched.cards[7] = 7, 0
    watched.measure()

    assert "It has been n1, card 0, then n4, card 1." in watched.page("device", card(0))
    assert watched.verdicts() == ["pass", "pass"]


def test_history_and_state_are_there_for_programs(watched):
    watched.measure({1: 70})
    api = watched.api()

    (row,) = api.get(watched.url("api-history"), {"device": card(1), "baseline": False}).json()[
        "results"
    ]
    exported = api.get(watched.url("api-history"), {"node": "n1", "export": "csv"})
    metrics = api.get(watched.url("api-metrics"), headers={"Accept": "text/plain"}).text

    assert (row["results"][0]["value"], row["results"][0]["failed"]) == (70, True)
    assert (row["temperature"], row["context"]["Driver"]) == (61, "v550.1")
    rows = csv.DictReader(io.StringIO(exported.getvalue().decode("utf-8-sig")))
    assert [float(one["value"]) for one in rows] == [100, 100, 100, 70]
    gauges = {family.name: family.samples for family in text_string_to_metric_families(metrics)}
    assert [s.labels["node"] for s in gauges["rackproof_node_passes"] if not s.value] == ["n1"]
    assert api.get(watched.url("api-history"), {"since": "soon"}).status_code == 400


def test_rounds_are_as_private_as_their_trial_and_take_no_plan_or_decision(watched):
    run = watched.measure()
    stranger, own = browser_of(organisation("stranger")), actor_in(run.trial, watched.customer.user)

    for name in ("fleet", "rounds", "maintenance", "api-history", "api-metrics", "api-rounds"):
        assert stranger.get(watched.url(name)).status_code == 404
    assert stranger.get(f"/trials/{run.trial_id}/").status_code == 404
    assert watched.api().get(watched.url("api-run", run.name)).status_code == 200
    for actor in (own, watched.customer):
        with pytest.raises(Refused, match="takes no decision"):
            decisions.propose_decision(actor, run.trial.evaluation_id, decisions.Terms("accepted"))
    with pytest.raises(Refused, match="must keep a schedule"):
        watched.propose(PLAN % "at_least: 1 GB/s")


def test_entered_maintenance_is_on_record_once(watched):
    done = {"kind": "cooling", "what": "New pump", "at": watched.time, "nodes": ["n2"]}

    for _ in range(2):
        watched.act(maintenance.enter, watched.supplier, **done)

    assert watched.trial.rounds.get(schedule="changed").cause == "Cooling on n2: New pump"


@pytest.mark.parametrize("page", ["trial", "fleet"])
def test_pages_ask_as_many_queries_for_any_number_of_nodes(parties, page):
    counts, browser = [], browser_of(parties.customer)
    for size in (3, 4, 40):  # from the second version on, the page also tells of earlier runs
        nodes = [f"n{number}" for number in range(1, size + 1)]
        source = PLAN.replace("1-4", f"1-{size}").replace("each: gpu", "each: node")
        parties.agree(source % "at_least: 90 GB/s")
        for node in nodes:
            parties.run({"a.csv": table("work.rate", [100], "GB/s")}, node=node)
        evaluations = parties.trial.evaluations.count()
        assert parties.result.verdict == "pass"
        assert parties.trial.evaluations.count() == evaluations + 1
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(parties.url(page)).status_code == 200
        counts.append(len(queries))

    assert counts[1] == counts[2]
