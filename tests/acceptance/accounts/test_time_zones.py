from datetime import UTC, datetime, timedelta

import pytest
from django import forms
from django.urls import reverse

from acceptance.common import clock, zones
from acceptance.common.time_field import TimeField
from acceptance.review.reports import report
from acceptance.trials.services.comments import comment
from tests.acceptance.parties import browser_of, rates


class When(forms.Form):
    at = TimeField("When")


def in_tokyo(actor):
    page = browser_of(actor)
    page.cookies["rackproof_zone"] = "Asia%2FTokyo"
    return page


def test_pages_follow_the_first_browser_and_then_the_persons_choice(parties):
    with clock.set_to(datetime(2026, 7, 1, 22, 30, tzinfo=UTC)):
        comment(parties.customer, "plan", "Hello")
    parties.propose()
    page, url = in_tokyo(parties.customer), parties.url("plan")
    assert "2026-07-02 07:30 JST" in page.get(url).text

    page.post(reverse("account"), {"time_zone": "Asia/Kathmandu"})
    assert "2026-07-02 04:15 UTC+5:45" in page.get(url).text

    other = browser_of(parties.supplier)
    other.cookies["rackproof_zone"] = "../Nowhere"
    assert "2026-07-01 22:30 UTC" in other.get(url).text


def test_the_report_and_the_api_stay_in_utc(agreed, monkeypatch):
    agreed.run(rates(110, 120))
    assert agreed.result
    page = in_tokyo(agreed.customer)
    monkeypatch.setattr(report, "_pdf", lambda *parts: report.render_to_string(*parts[:2]).encode())

    draft = agreed.download("draft-report", client=page).decode()

    assert ("UTC" in draft, "JST" in draft) == (True, False)
    assert page.get(agreed.url("api-plan")).json()["agreed_at"].endswith("Z")


def test_a_run_and_a_search_take_times_as_their_forms_say(agreed):
    page, start = in_tokyo(agreed.supplier), agreed.time + timedelta(minutes=5)
    typed = f"{start + timedelta(hours=9):%Y-%m-%d %H:%M:%S}"
    assert "in Tokyo time unless" in page.get(agreed.url("new-run")).text
    run = {"id": "r1", "stage": "load", "nodes": "gpu-01", "status": "running", "started": typed}

    with agreed.later(6):
        page.post(agreed.url("new-run"), run)

    assert agreed.trial.runs.get().description.start == start
    trail = page.get(agreed.url("trail"), {"since": typed})
    assert "From (Tokyo time)" in trail.text
    assert trail.context["events"][-1].action == "run.registered"


@pytest.mark.parametrize(
    ("typed", "form_said", "meant"),
    [
        ("2026-07-01 12:00", "Europe/Berlin", "2026-07-01T10:00:00Z"),
        ("2026-01-01 12:00", "Europe/Berlin", "2026-01-01T11:00:00Z"),
        ("2026-07-01 12:00", "UTC", "2026-07-01T12:00:00Z"),
        ("2026-07-01 12:00 UTC", "Europe/Berlin", "2026-07-01T12:00:00Z"),
        ("2026-07-01 12:00+05:00", "Europe/Berlin", "2026-07-01T07:00:00Z"),
        ("2026-10-25 02:30", "Europe/Berlin", None),
        ("2026-03-29 02:30", "Europe/Berlin", None),
    ],
)
def test_a_typed_time_is_in_the_zone_that_its_form_named(typed, form_said, meant):
    with zones.reading_in("Asia/Tokyo"):
        form = When({"at": typed, "at_zone": form_said})

        if meant:
            assert form.is_valid()
            assert clock.iso(form.cleaned_data["at"]) == meant
        else:
            assert "The clocks changed" in form.errors["at"][0]


def test_a_time_that_a_form_shows_comes_back_the_same_in_every_zone():
    # Twice the same clock time in Europe, and in North America.
    hours = [datetime(2026, 10, 25, hour, 30, tzinfo=UTC) for hour in (0, 1)]
    hours += [datetime(2026, 11, 1, hour, 30, tzinfo=UTC) for hour in (5, 6)]
    for name in sorted(zones.names()):
        with zones.reading_in(name):
            for time in hours:
                form = When({"at": When().fields["at"].widget.format_value(time)})
                assert form.is_valid(), (name, form.errors)
                assert form.cleaned_data["at"] == time, name
