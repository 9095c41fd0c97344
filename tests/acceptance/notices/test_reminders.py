import base64
import hmac
import json
import uuid
from datetime import timedelta

import pytest
from django.conf import settings as configured

import evidence
from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.jobs.tasks import app
from acceptance.notices import services as notices
from acceptance.notices.delivery import _permitted_address
from acceptance.notices.models import Notice
from acceptance.review.services.conditions import Stipulation
from tests.acceptance.parties import browser_of, rates


def accept_on_a_condition(parties):
    parties.run(rates(110, 20))
    deadline = (clock.now() + timedelta(days=10)).date()
    exception = Stipulation("Replace\r\nBcc: card 1", "supplier", deadline, "C-1", (), "C-1")
    parties.decide("accepted_with_comments", conditions=[exception])
    jobs.run_due()


def beat(days):
    entry = configured.CELERY_BEAT_SCHEDULE["remind"]
    with clock.set_to(clock.now() + timedelta(days=days)):
        app.tasks[entry["task"]](*entry["args"])
        jobs.run_due()


def test_the_owner_is_reminded_and_both_are_told_when_it_is_overdue(agreed, inbox):
    accept_on_a_condition(agreed)
    beat(1)  # the failed verdict is told
    told = {}
    for day in (2, 3, 4, 9, 10, 11, 12, 18):
        inbox.clear()
        beat(day)
        told[day] = sorted(mail["To"].partition("@")[0] for mail in inbox)

    assert {day: people for day, people in told.items() if people} == {
        3: ["seller"],
        9: ["seller"],
        11: ["buyer", "seller"],
        18: ["buyer", "seller"],
    }
    assert "Condition 1.1 is overdue since" in inbox[0]["Subject"]
    with clock.set_to(clock.now() + timedelta(days=11)):
        assert "Overdue" in browser_of(agreed.supplier).get("/").text


def test_a_signer_gets_a_receipt_by_mail_that_verifies(agreed, inbox, tmp_path):
    accept_on_a_condition(agreed)

    mail = next(one for one in inbox if one["Subject"].startswith("Your receipt"))
    (tmp_path / "receipt").write_bytes(next(mail.iter_attachments()).get_content())

    assert evidence.verify(
        agreed.archive(tmp_path / "a.zip"), receipts=[tmp_path / "receipt"]
    ).anchored


def test_a_webhook_is_signed_and_tried_again(agreed, endpoint, settings):
    settings.WEBHOOK_NETWORKS = ["127.0.0.1/32"]
    accept_on_a_condition(agreed)
    secret = notices.add_webhook(agreed.supplier, endpoint.url)
    jobs.run_due()
    endpoint.status = 500
    beat(11)
    endpoint.status = 200
    beat(11.01)

    (_, _), (first, _), (headers, body) = endpoint.calls
    assert (json.loads(body)["type"], first["webhook-id"]) == (
        "condition.overdue",
        headers["webhook-id"],
    )
    signed = f"{uuid.UUID(headers['webhook-id'])}.{headers['webhook-timestamp']}.".encode() + body
    expected = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(expected).decode()}"


def test_a_private_address_is_not_called_unless_the_operator_permits_it(agreed, endpoint):
    notices.add_webhook(agreed.supplier, endpoint.url)
    jobs.run_due()

    assert endpoint.calls == []
    assert "not a public address" in Notice.objects.get().error


@pytest.mark.parametrize("host", ["10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1"])
def test_a_private_address_is_refused_however_it_is_written(host):
    # Only the check runs, so nothing is called.
    with pytest.raises(ValueError, match="not a public address"):
        _permitted_address(host, 443)
