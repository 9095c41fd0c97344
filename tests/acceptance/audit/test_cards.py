"""One search tells a card's whole story. All data is synthetic."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db.models import Q

from acceptance.audit.models import Mention
from acceptance.jobs import services as jobs
from acceptance.review.services import positions
from acceptance.trials.services import joint
from acceptance.trials.services.comments import comment
from tests.acceptance.parties import AGREE, PLAN, browser_of, rates
from tests.evidence.bench import listing, table, uuid

SLOW, NEIGHBOUR, NEW = 0xBAD00001, 0xCAFE0002, 0xFEED0003
STORY = {
    ("run.registered", "seller lead"),
    ("run.files_added", "seller lead"),
    ("finding.raised", ""),
    ("comment.added", "buyer lead"),
    ("finding.proposed", "buyer lead"),
    ("finding.signed", "buyer lead"),
    ("finding.assessed", "seller lead"),
    ("repair.proposed", "seller lead"),
    ("repair.signed", "seller lead"),
    ("repair.signed", "buyer lead"),
    ("card.replaced", ""),
    ("finding.resolved", ""),
}


def measured(values, *cards):
    serials = table("gpu.serial", [f"SN{card}" for card in cards], gpu=[0, 1])
    return {**rates(*values), "cards.txt": listing(*cards), "serials.csv": serials}


@pytest.fixture
def repaired(parties):
    parties.agree(PLAN.replace("[gpu-01]", "[gpu-01, gpu-02]"))
    parties.run(measured((110, 111), 11, 12), node="gpu-02", id="elsewhere")
    parties.run(measured((110, 20), NEIGHBOUR, SLOW), id="first")
    jobs.run_due()
    finding = parties.trial.findings.get()
    comment(parties.customer, str(finding), "Please look into it.")
    positions.assess(parties.supplier, finding, cause="hardware")
    wording = positions.wording_digest(finding)
    positions.take_position(parties.customer, finding, AGREE, wording=wording)
    with parties.later():
        repair = joint.record_repair(
            parties.supplier, node="gpu-01", at=parties.time, stages=["load"], what="Swapped."
        )
        joint.answer(parties.customer, [repair.id], AGREE)
    parties.run(measured((110, 115), NEIGHBOUR, NEW), id="retest")
    jobs.run_due()
    return parties


def search(parties, **query):
    events = browser_of(parties.customer).get(parties.url("trail"), query).context["events"]
    story = {(event.action, event.detail.actor_name) for event in events}
    return story, " ".join(event.detail.summary for event in events)


def test_a_uuid_a_serial_and_the_node_each_find_what_people_did(repaired):
    for query in ({"q": uuid(SLOW)}, {"q": "BAD00001"}, {"q": f"sn{SLOW}"}, {"node": "GPU-01"}):
        story, words = search(repaired, **query)

        assert story >= STORY, query
        assert "to run retest" in words
        assert "elsewhere" not in words


def test_a_healthy_card_does_not_get_its_neighbours_finding(repaired):
    story, words = search(repaired, q=uuid(NEIGHBOUR))

    assert "to run first" in words
    assert not {action for action, _ in story} & {"finding.raised", "comment.added"}


def test_the_upgrade_indexes_earlier_events_as_new_ones_are(repaired):
    earlier = Mention.objects.exclude(event__action="card.replaced")
    expected = set(earlier.values_list("event", "name"))
    earlier.filter(Q(name__contains=" ") | ~Q(event__detail__data__has_key="nodes")).delete()

    migration = import_module("acceptance.audit.migrations.0005_topics_of_earlier_events")
    migration.index_topics(apps, None)

    assert sorted(earlier.values_list("event", "name")) == sorted(expected)


def test_a_count_of_events_is_found_by_the_card_that_they_happened_on(parties):
    parties.agree(
        PLAN + "  - {id: X, stage: load, metric: kernel.xid, statistic: count, at_most: 0,\n"
        "     source: specification}\n"
    )
    codes = [31, 43, 45, 48, 79]
    events = table("kernel.xid", codes, gpu=[0, 0, 0, 0, 1])
    parties.run({"cards.txt": listing(NEW, SLOW), "events.csv": events, **rates(101, 102)})
    parties.run({"cards.txt": listing(NEIGHBOUR), **rates(103, 104)}, node="gpu-02")
    jobs.run_due()

    # The finding's words name only the first four events.
    assert ("finding.raised", "") in search(parties, q=uuid(SLOW))[0]
    story, words = search(parties, q=uuid(NEIGHBOUR))
    assert ("finding.raised", "") not in story
    assert "Run r2 names 1 card and 0 serial numbers." in words
