import csv
import io
import json

import pytest
from django.test import Client

from acceptance.audit import services as audit
from acceptance.audit import trigrams
from acceptance.audit.models import Detail
from acceptance.audit.search import EventFilter, events_of
from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from acceptance.trials.services.comments import comment
from tests.acceptance.parties import browser_of, organisation, rates
from tests.evidence.bench import listing, table, uuid

EVERYTHING = "/api/v1/events/"


@pytest.fixture
def busy(agreed):
    serials = table("gpu.serial", ["1654923001234"], gpu="0")
    agreed.run({**rates(110, 20), "cards.txt": listing(0xABCDEF12, 2), "serials.csv": serials})
    jobs.run_due()
    stranger = organisation("stranger")
    trials.start_trial(stranger, "Not theirs", Side.CUSTOMER)
    return agreed


def actions(client, **query):
    return [event["action"] for event in client.get(EVERYTHING, query).json()["results"]]


@pytest.mark.parametrize("words", ["abcdef12-AAAA", uuid(0xABCDEF12), "4923001"])
def test_part_of_a_uuid_or_serial_finds_its_run(busy, words):
    found = actions(browser_of(busy.customer), q=words)

    assert found == ["run.identified", "run.files_added", "run.registered"]


def test_every_word_must_match(busy):
    assert actions(browser_of(busy.customer), q="r1 number") == ["run.identified"]


def test_a_search_finds_what_reading_every_event_would(agreed, monkeypatch):
    notes = ['Say "fan" AND (x*).', "Fan: 100%_done", "Вентилятор ^7", "abc-bcd"]
    for note in notes:
        audit.append(agreed.id, "test.made", None, note)
    Detail.objects.filter(summary=notes[-1]).update(search="erased")
    monkeypatch.setattr(trigrams, "_MOST_EVENTS", 1)
    texts = dict(Detail.objects.filter(event__chain=agreed.id).values_list("event", "search"))

    for word in ('"fan"', "fan", "(x*)", "0%_d", "ВЕНТИЛ", "^7", "abc-b", "erased", "and"):
        found = EventFilter({"q": word}, events_of([agreed.id])).qs
        assert {one.id for one in found} == {n for n in texts if word.casefold() in texts[n]}, word


def test_a_person_is_found_in_any_letter_case(agreed):
    engineer = agreed.colleague(agreed.supplier, "engineer")
    engineer.user.name = "Ирина Straße"
    engineer.user.save()
    comment(engineer, "plan", "Хорошо.")

    for query in ({"actor": "иРИНА"}, {"actor": "STRASSE"}, {"q": "ИРИНА хорошо"}):
        assert actions(browser_of(agreed.customer), **query) == ["comment.added"]


def test_filters(busy):
    person, sha256 = browser_of(busy.customer), busy.trial.runs.get().files.first().sha256

    assert actions(person, q=sha256) == actions(person, q=sha256[20:30]) == ["run.files_added"]
    assert actions(person, q=sha256[:-1] + "x") == []
    assert actions(person, actor="SELLER", action="plan") == ["plan.signed"]
    assert actions(person, node="GPU-01", party="supplier") == ["run.files_added", "run.registered"]
    assert actions(person, action="run", before=clock.iso(clock.now())[:10]) == [
        *("run.files_added", "run.registered")
    ]
    assert actions(person, action="run", since=clock.iso(clock.now())[:10]) == ["run.identified"]


@pytest.mark.parametrize("query", ["action=test", "action=test&since=2020-01-01"])
def test_paging_loses_no_event(agreed, query):
    for number in range(60):
        audit.append(agreed.id, "test.made", None, f"Note {number}.")
    person = browser_of(agreed.customer)

    first = person.get(f"/search/?{query}")
    second = person.get(f"/search/?{query}&older_than={first.context['older_than']}")

    shown = [event.detail.summary for page in (first, second) for event in page.context["events"]]
    assert shown == [f"Note {number}." for number in reversed(range(60))]


def test_nobody_finds_what_they_may_not_see(busy):
    assert actions(browser_of(busy.customer), q="theirs") == []
    assert "Not theirs" not in browser_of(busy.customer).get("/search/").text
    assert {event["chain"] for event in busy.api().get(EVERYTHING).json()["results"]} == {
        str(busy.id)
    }
    assert Client().get(EVERYTHING).status_code == 401


def test_exports_keep_users_text_as_text(busy):
    audit.append(busy.id, "test.changed", None, '=HYPERLINK("x")\n"', before="-1", after="@a")
    person = browser_of(busy.customer)

    text = b"".join(person.get("/search/", {"export": "csv", "action": "test"})).decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["summary"], row["before"], row["after"]) == ('\'=HYPERLINK("x")\n"', "'-1", "'@a")
    (line,) = b"".join(person.get(EVERYTHING, {"export": "jsonl", "action": "test"})).splitlines()
    assert json.loads(line)["detail"]["summary"] == '=HYPERLINK("x")\n"'
    assert "Before: -1. After: @a." in person.get(busy.url("trail")).text
