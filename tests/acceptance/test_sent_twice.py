"""A reload or a double click sends a form again. What cannot be undone asks first."""

import re

import pytest
from django.test import Client
from django.urls import reverse

from acceptance.accounts.models import Invitation, Token
from acceptance.audit.models import Event
from acceptance.notices.models import Webhook
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from tests.acceptance.parties import browser_of, organisation

HOOK = {"url": "http://127.0.0.1:9/hook"}


@pytest.fixture
def admin(db):
    return organisation("buyer")


def form_on(page, url, /, **answers):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.get(url).text)[1]
    return {"csrfmiddlewaretoken": token, **answers}


def secret_in(answer):
    return re.search(r'<code class="secret">(.*?)</code>', answer.text)[1]


@pytest.mark.parametrize(
    ("route", "answers", "model"),
    [
        ("organisation", {"email": "a@example.org", "role": "viewer"}, Invitation),
        ("access", {"email": "a@example.org"}, Invitation),
        ("access", {"name": "a script"}, Token),
        ("notices", HOOK, Webhook),
    ],
)
def test_a_form_that_comes_again_shows_the_same_secret(admin, route, answers, model):
    trial, _ = trials.start_trial(admin, "Delivery", Side.CUSTOMER)
    url = reverse(route, args=[trial.id if route == "access" else admin.scope])
    page = browser_of(admin)
    form = form_on(page, url, **answers)
    secret, events = secret_in(page.post(url, form)), Event.objects.count()

    assert secret_in(page.post(url, form)) == secret

    assert (model.objects.count(), Event.objects.count()) == (1, events)
    assert secret not in page.post(url, form_on(page, url, **answers)).text


def test_a_reload_does_not_bring_a_withdrawn_link_back(admin):
    page, url = browser_of(admin), reverse("organisation", args=[admin.scope])
    form = form_on(page, url, email="a@example.org", role="viewer")
    link = secret_in(page.post(url, form))
    assert Client().get(link).status_code == 200
    page.post(reverse("withdraw-invitation", args=[admin.scope, Invitation.objects.get().id]))

    assert "was sent before" in page.post(url, form).text
    assert Client().get(link).status_code == 410


def test_removing_a_member_asks_first(parties):
    colleague = parties.colleague(parties.customer, "engineer", "Ana").user
    page = browser_of(parties.customer)
    url = reverse("change-role", args=[parties.customer.organisation.id])

    asked = page.post(url, {"user": colleague.id, "role": "engineer", "remove": ""})

    assert "Remove Ana from buyer?" in asked.text
    assert colleague.memberships.exists()
    page.post(url, dict(asked.context["answers"], yes=""))
    assert not colleague.memberships.exists()
