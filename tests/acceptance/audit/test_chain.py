import uuid
from functools import partial

import pytest
from django.core.management.color import no_style
from django.db import IntegrityError, connection, transaction

from acceptance.audit import checking
from acceptance.audit import services as audit
from acceptance.audit.models import Chain, Detail, Event
from acceptance.jobs import services as jobs
from evidence.signoff.chain import first_break
from tests.acceptance.parties import browser_of, rates


def test_each_step_of_a_trial_is_on_its_chain(agreed):
    agreed.run(rates(101, 99))
    agreed.decide("rejected")
    agreed.result  # noqa: B018

    actions = set(Event.objects.filter(chain_id=agreed.id).values_list("action", flat=True))

    assert actions >= {
        *("trial.started", "party.invited", "party.joined", "plan.proposed", "plan.signed"),
        *("plan.agreed", "run.registered", "run.files_added", "verdict.computed"),
        *("finding.raised", "decision.proposed", "decision.agreed", "report.issued"),
    }
    assert audit.first_break(agreed.id) is None


@pytest.mark.parametrize(
    "statement", ["UPDATE audit_event SET party = ''", "DELETE FROM audit_event"]
)
def test_the_database_refuses_to_change_an_event(agreed, statement):
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        connection.cursor().execute(statement)


def test_the_database_refuses_to_be_flushed(agreed):
    empty = connection.ops.sql_flush(no_style(), ["audit_event"], allow_cascade=True)
    connection.check_constraints()

    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        list(map(connection.cursor().execute, empty))


def test_altered_words_and_a_shortened_chain_are_found(agreed):
    Chain.objects.filter(id=agreed.id).update(length=3)
    assert audit.first_break(agreed.id) == "The last events are missing."

    Detail.objects.filter(event__chain_id=agreed.id, event__sequence=2).update(summary="Other")

    page = browser_of(agreed.supplier).get(agreed.url("trail") + "?verify", follow=True)
    assert "The details of event 2 were altered." in page.text


def test_a_long_chain_is_checked_by_a_job_and_afresh_each_time(agreed, monkeypatch):
    monkeypatch.setattr(checking, "_FEW_EVENTS", 1)
    browser, url = browser_of(agreed.supplier), agreed.url("trail")

    def checked():
        waiting = browser.get(f"{url}?verify", follow=True)
        assert "is being checked" in waiting.text
        assert "events agree" not in waiting.text
        jobs.run_due()
        return browser.get(waiting.redirect_chain[0][0]).text

    assert f"All {audit.chain_of(agreed.id).length} events agree" in checked()
    Detail.objects.filter(event__chain_id=agreed.id, event__sequence=2).update(summary="Other")
    assert "The details of event 2 were altered." in checked()


def test_writers_at_once_leave_one_unbroken_chain(at_once):
    chain = uuid.uuid4()
    audit.append(chain, "first", None, "First.")

    at_once(*(partial(audit.append, chain, "more", None, f"Number {n}.") for n in range(8)))

    assert audit.chain_of(chain).length == 9
    assert audit.first_break(chain) is None


def test_search_finds_part_of_a_hash_and_any_letter_case(agreed):
    run = agreed.run({"Температура.csv": "100% _"})
    api = agreed.api()

    def found(text):
        return [
            e["action"] for e in api.get(agreed.url("api-events"), {"q": text}).json()["results"]
        ]

    assert found(run.files.get().sha256[20:34].upper()) == ["run.files_added"]
    assert found("ТЕМПЕРАТУРА") == ["run.files_added"]
    assert found("%") == found("'; --") == []


def test_emptied_details_are_altered_and_not_erased(agreed):
    chain = audit.chain_of(agreed.id)
    entries = [entry | {"detail": {}} for entry in audit.entries(chain)]

    assert "were altered" in first_break(str(chain.id), entries, chain.length, chain.head)
