import re
import socket

import pytest
from django.apps import apps
from django.test import Client
from django.urls import reverse

from acceptance.accounts import invitation_mail
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from tests.acceptance.parties import browser_of, organisation
from tests.acceptance.test_sent_twice import form_on, secret_in

PORTAL = "https://portal.example.org"


@pytest.fixture(params=["organisation", "access"])
def invite(request, db, inbox, settings):
    """Sends one and the same form, as a reload does."""
    settings.PUBLIC_URL, admin = PORTAL, organisation("buyer")
    trial, _ = trials.start_trial(admin, "Delivery\r\nBcc: x@example.org", Side.CUSTOMER)
    url = reverse(request.param, args=[trial.id if request.param == "access" else admin.scope])
    page = browser_of(admin)
    form = form_on(page, url, email="New@example.org", role="engineer")
    return lambda: page.post(url, form)


def test_an_invitation_is_mailed_once_and_its_secret_is_stored_nowhere(invite, inbox):
    for _ in range(2):
        assert "was e-mailed to new@example.org" in invite().text

    [mail] = inbox
    assert (mail["To"], mail["Reply-To"]) == ("new@example.org", "buyer@example.org")
    path = re.search(rf"{PORTAL}(\S+)", mail.get_content())[1]
    assert Client().get(path).status_code == 200
    rows = str([list(model.objects.values_list()) for model in apps.get_models()])
    assert path.split("/")[-2] not in rows


def test_while_the_mail_server_is_down_the_link_shows_and_a_reload_sends(invite, inbox, settings):
    working = settings.EMAIL_PORT
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.EMAIL_PORT = deaf.getsockname()[1]
        page = invite()
    assert "did not take the e-mail" in page.text
    settings.EMAIL_PORT = working

    invite()

    assert secret_in(page) in inbox[0].get_content()


@pytest.mark.parametrize("unset", ["EMAIL_HOST", "PUBLIC_URL"])
def test_without_mail_the_link_shows(invite, inbox, settings, unset):
    setattr(settings, unset, "")

    assert "Send this link to new@example.org yourself" in invite().text
    assert inbox == []


def test_past_the_hourly_limit_only_the_link_shows(invite, inbox, monkeypatch):
    monkeypatch.setattr(invitation_mail, "_MOST_IN_AN_HOUR", 0)

    assert "mails at most" in invite().text
    assert inbox == []
