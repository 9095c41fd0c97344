import json
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from acceptance.accounts.models import Role, Token, User
from acceptance.audit import services as audit
from acceptance.common import clock, storage
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.nodes import presence
from acceptance.nodes.models import Original, Piece
from acceptance.nodes.services import arrivals, closing, enrolment
from acceptance.trials.storing import runs
from evidence.runs import recording
from rackproof_agent.part import joint_ending
from tests.acceptance.nodes.agent import Agent, enrol, sha256
from tests.acceptance.parties import PLAN, Parties, browser_of, rates

GOOD, BAD = (rates(*values)["rates.csv"].encode() for values in ((110, 120), (110, 20)))


@pytest.fixture
def agent(agreed):
    agent = Agent(agreed)
    assert agent.open().status_code == 200
    return agent


def test_a_code_lasts_an_hour_and_can_be_withdrawn(agreed):
    code = enrolment.issue_code(agreed.supplier)
    assert enrol(code.lower()).json()["party"] == "supplier"
    with clock.set_to(clock.now() + timedelta(minutes=61)):
        assert enrol(code).status_code == 403

    browser_of(agreed.supplier).post(agreed.url("withdraw-codes"))

    assert "unknown or has expired" in enrol(code).json()["detail"]


def test_a_viewer_gets_no_code(agreed):
    viewer = agreed.colleague(agreed.supplier, Role.VIEWER)

    assert browser_of(viewer).post(agreed.url("agents")).status_code == 403


def test_pieces_may_be_repeated_but_not_skipped_or_damaged(agreed, agent):
    events = audit.chain_of(agreed.id).length
    assert [agent.send(GOOD[:10]).json() for _ in range(2)] == [{"received": 10}] * 2
    assert agent.send(GOOD[20:], 20).json() == {"received": 10}
    assert agent.send(GOOD[10:], 10, digest="0" * 64).status_code == 422
    assert agent.send(GOOD, path="../rates.csv").status_code == 400
    assert agent.close({"rates.csv": GOOD}).status_code == 409
    assert audit.chain_of(agreed.id).length == events
    assert agreed.result.verdict == "insufficient"

    agent.send(GOOD[10:], 10)
    assert agent.close({"rates.csv": GOOD}).status_code == 200
    assert agreed.result.verdict == "pass"
    assert not Piece.objects.exists()


def test_no_lock_is_held_while_an_agents_files_are_stored_or_read(transactional_db, monkeypatch):
    (parties := Parties()).agree()
    closed, abandoned = Agent(parties), Agent(parties, run="r2", spool="other")
    large, locked = b"." * (arrivals.SMALL_PIECE_BYTES + 1), []

    def noting(use):
        return lambda *given: locked.append(connection.in_atomic_block) or use(*given)

    for name in ("save", "open", "delete"):
        monkeypatch.setattr(
            storage.DurableStorage, name, noting(getattr(storage.DurableStorage, name))
        )
    for agent in (closed, abandoned):
        agent.open()
        assert agent.send(large, path="long.log").json() == {"received": len(large)}
    assert closed.close({"long.log": large}).status_code == 200
    ending = {"status": "aborted", "ended": clock.iso(clock.now())}
    runs.close_run(parties.supplier, parties.trial.runs.get(name="r2"), ending)
    closing.salvage_parts(parties.id)

    assert parties.trial.runs.filter(files__size=len(large)).count() == 2
    assert set(locked) == {False}


def test_a_large_piece_that_is_passed_over_or_comes_too_late_is_not_kept(agent):
    large = b"." * (arrivals.SMALL_PIECE_BYTES + 1)

    assert agent.send(large, 1).json() == {"received": 0}
    assert list(storage.names_in("pieces")) == []
    agent.send(large)
    assert default_storage.exists(Piece.objects.get().stored_as)
    agent.close({"rates.csv": large})
    assert agent.send(large, len(large)).status_code == 409
    assert list(storage.names_in("pieces")) == []


def test_a_piece_that_arrives_during_the_closing_is_not_lost(agreed, agent, monkeypatch):
    agent.send(GOOD)
    uploads = closing._uploads
    with monkeypatch.context() as patch:
        late = lambda *given: agent.send(BAD, path="late.csv") and uploads(*given)  # noqa: E731
        patch.setattr(closing, "_uploads", late)
        assert agent.close({"rates.csv": GOOD}).status_code == 422

    assert agent.close({"rates.csv": GOOD}).status_code == 200
    assert agreed.result.verdict == "fail"


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda actor: Token.objects.update(revoked_at=clock.now()), 401),
        (lambda actor: User.objects.filter(id=actor.id).update(is_active=False), 401),
        (lambda actor: actor.user.memberships.all().delete(), 401),
        (lambda actor: actor.user.memberships.update(role=Role.VIEWER), 403),
    ],
)
def test_an_agent_can_send_only_while_its_person_could(agreed, agent, change, status):
    change(agreed.supplier)

    assert agent.send(GOOD).status_code == status


def test_what_was_sent_cannot_be_taken_back(agreed, agent):
    agent.send(BAD, path="first.csv")
    agent.send(GOOD)

    agent.close({"rates.csv": GOOD})

    assert agreed.result.verdict == "fail"
    assert agent.open(number=2).status_code == 409


def test_a_run_of_two_nodes_closes_with_the_files_of_both(agreed):
    nodes = ["gpu-01", "gpu-02"]
    run = {"id": "r1", "stage": "load", "nodes": nodes}
    for node in nodes:
        agent = Agent(agreed, spool=node)
        agent.url = agent.url.replace("gpu-01", node)
        agent.open(node=node, parts=nodes, run=run | {"started": agent.opening["run"]["started"]})
        agent.send(GOOD)
        assert agent.close({"rates.csv": GOOD}).status_code == 200

    listed = json.loads(agreed.trial.runs.get().manifest.document)["files"]
    assert set(listed) == {
        f"{n}/{path}" for n in nodes for path in ("rates.csv", recording.CLOSING)
    }
    additions = audit.chain_of(agreed.id).events.filter(action="run.files_added").order_by("id")
    assert [one.detail.data["nodes"] for one in additions] == [["gpu-01"], ["gpu-02"]]


def test_the_other_party_cannot_write_to_a_part(agreed, agent):
    other = Agent(agreed, agreed.customer)

    assert (other.open().status_code, other.send(BAD).status_code) == (409, 404)


def test_a_person_can_only_abort_an_agents_run_and_what_arrived_is_kept(agreed, agent):
    agent.send(BAD)
    run, ended = agreed.trial.runs.get(), clock.iso(clock.now())
    with pytest.raises(Refused, match="Only the agents"):
        runs.close_run(agreed.supplier, run, {"status": "completed", "ended": ended})

    runs.close_run(agreed.supplier, run, {"status": "aborted", "ended": ended})
    jobs.run_due()

    assert agreed.result.verdict == "fail"
    assert agent.close({"rates.csv": BAD}).status_code == 200
    assert agreed.trial.runs.get().description.status == "aborted"


def test_an_original_is_for_its_own_party_only(agreed, agent):
    agent.send(b"password=hunter2\n", path="stdout.log", kind="originals")
    agent.close({})
    url = agreed.url("original", "r1", Original.objects.get().id)

    assert b"".join(browser_of(agreed.supplier).get(url)) == b"password=hunter2\n"
    assert browser_of(agreed.customer).get(url).status_code == 404
    assert url not in browser_of(agreed.customer).get(agreed.url("run-recording", "r1")).text


def test_people_see_live_readings_silence_and_missing_runs(agreed, agent):
    page = browser_of(agreed.customer)
    cards = {"cards": [{"gpu": 0, "temperature": 71, "power": None}]}
    agent.client.post(f"{agent.url}live/", cards, "application/json")
    state = {"version": "0.1.0", "spool": "s", "runs": 3, "clock": clock.now().timestamp()}
    agent.client.post(f"{agent.trial}agent/", state, "application/json")

    live = page.get(agreed.url("run-recording", "r1")).text
    assert "71 °C" in live
    assert "Unavailable" in live
    assert "Silent" not in page.get(agreed.url("agents")).text
    with clock.set_to(clock.now() + timedelta(minutes=2)):
        listed = page.get(agreed.url("agents")).text
    assert f'Silent in the middle of a run: <a href="{agreed.url("node", "gpu-01")}">' in listed
    assert "The agent on gpu-01 numbers its runs, and numbers 2 to 3 are not here." in listed


@pytest.mark.parametrize(
    ("second", "status"),
    [
        ({}, "completed"),
        ({"exit_code": 1}, "failed"),
        ({"ended": "2026-03-02T10:40:00Z"}, "failed"),
        ({"status": "aborted", "problems": ["Killed."]}, "aborted"),
    ],
)
def test_the_agent_and_the_portal_join_parts_alike(second, status):
    run = {"started": "2026-03-02T10:00:00.000+00:00", "context": {}}
    first = {
        "status": "completed",
        "ended": "2026-03-02T10:30:00Z",
        "exit_code": 124,
        "problems": [],
    }
    endings = [first, first | second]
    rest = {"type": "agent_closing", "version": 1, "files": {}}
    opening = recording.Opening.model_construct(run=run)

    joined = recording.joint_ending(
        [(opening, recording.Closing(**one, **rest)) for one in endings]
    )

    assert joined == joint_ending([run, run], endings, 2)
    assert joined["status"] == status


def test_the_other_party_cannot_add_readings_to_a_recording(agreed):
    agent = Agent(agreed, agreed.customer)
    agent.open()
    agent.close({})
    put = agreed.api(agreed.supplier).put

    assert put(agreed.url("api-file", "r1", "more.csv"), GOOD).status_code == 409
    assert put(agreed.url("api-file", "r1", "rates.csv"), GOOD).status_code == 201


def test_a_node_adds_only_to_a_part_whose_opening_it_holds(agreed, agent):
    other = Agent(agreed)

    assert [other.send(GOOD).status_code, other.close({}).status_code] == [404, 404]
    assert other.open(spool="guessed").status_code == 409
    assert other.client.put(agreed.url("api-file", "r1", "more.csv"), GOOD).status_code == 403

    assert other.open(**agent.opening).status_code == 200
    assert other.send(GOOD).json() == {"received": len(GOOD)}


def test_a_node_is_told_of_its_rounds_but_not_how_they_went(parties):
    parties.agree(PLAN + "schedules: [{id: daily, stage: load, every: 7 d}]\n")
    agent = Agent(parties)

    [told] = agent.client.get(f"{agent.trial}rounds/?open=true").json()["results"]

    assert sorted(told) == ["due_at", "id", "schedule", "stages"]


def test_a_node_that_was_set_up_afresh_is_listed_once(agreed, agent):
    Agent(agreed, run="r2", spool="fresh").open()

    [row] = browser_of(agreed.customer).get(agreed.url("agents")).context["rows"]

    assert (row.runs, row.missing) == (2, [])


def test_a_gap_in_an_agents_numbering_shows_until_the_very_run_arrives(agreed):
    first, second, third, fourth = (Agent(agreed, run=f"r{number}") for number in range(1, 5))
    second.opening |= {"number": 2, "previous": sha256(json.dumps(first.opening).encode())}

    def missing():
        [row] = presence.presences(agreed.trial)
        assert presence.nodes_missing_runs(agreed.trial) == ({"gpu-01"} if row.missing else set())
        return row.missing

    second.open()
    assert missing() == ["the agent on gpu-01 numbers its runs, and number 1 is not here"]
    first.open()
    assert missing() == []
    fourth.open(number=4, previous="0" * 64)
    assert missing() == ["the agent on gpu-01 numbers its runs, and number 3 is not here"]
    third.open(number=3, previous=sha256(json.dumps(second.opening).encode()))
    assert missing() == ["run number 3 of gpu-01 is not the one that the agent recorded"]


def test_the_first_page_of_agents_has_those_that_need_a_look(agreed):
    code = enrolment.issue_code(agreed.supplier)
    agents = [enrolment.enrol(code, f"n{number:02}")[0] for number in range(30)]
    enrolment.check_in(agents[-1], version="1", spool="s", runs=1, node_clock=0)

    page = browser_of(agreed.customer).get(agreed.url("agents")).context

    assert [row.agent.node for row in page["rows"]] == ["n29", *(one.node for one in agents[:24])]


def test_a_node_is_told_which_of_its_runs_count_even_before_they_are_judged(agreed):
    agent = Agent(agreed)

    def done(node="GPU-01"):
        return agent.client.get(f"{agent.trial}agent/done/", {"node": node}).json()["runs"]

    agreed.run({}, exit_code=1)
    jobs.run_due()
    agreed.run({}, rehearsal=True)
    agreed.run({})

    assert done() == [{"stage": "load", "nodes": ["gpu-01"], "gpus": []}]
    assert done("gpu-02") == []
    agreed.agree(PLAN.replace("100 GB/s", "120 GB/s"))
    assert done() == []
