"""Failed verdicts, findings and comments reach people as one message. The data is synthetic."""

from datetime import timedelta

import pytest

from acceptance.common import clock
from acceptance.editor import drafts
from acceptance.jobs import services as jobs
from acceptance.notices import delivery
from acceptance.notices import services as notices
from acceptance.notices.models import News, Notice
from acceptance.review.services import positions
from acceptance.trials.services.comments import comment
from tests.acceptance.parties import PLAN, browser_of, rates
from tests.evidence.bench import table

PORTAL = "https://portal.example.org"


@pytest.fixture
def wait(parties, inbox, settings):
    """Lets minutes pass on the trial's clock. Gives each person's mail of that time."""
    settings.PUBLIC_URL = PORTAL

    def wait(minutes=3):
        inbox.clear()
        for step in (0, minutes):
            with parties.later(step):
                jobs.run_due()
        mails = {mail["To"].partition("@")[0]: mail for mail in inbox}
        assert len(mails) == len(inbox)
        return mails

    return wait


def say(parties, actor, text, topic="plan"):
    with parties.later():
        comment(actor, topic, text)


def link_in(mail):
    return next(line for line in mail.get_content().splitlines() if line.startswith(PORTAL))


def test_a_thousand_servers_that_fail_together_are_one_short_mail(parties, wait):
    nodes = [f"gpu-{number:04}" for number in range(1, 1001)]
    parties.agree(PLAN.replace("[gpu-01], gpus_per_node: 2", '"gpu-[0001-1000]", gpus_per_node: 1'))
    for half in (nodes[:500], nodes[500:]):
        files = {"rates.csv": table("work.rate", [20] * 500, "GB/s", node=half, gpu=[0] * 500)}
        parties.run(files, nodes=half)
    mails = wait()

    assert sorted(mails) == ["buyer", "seller"]
    assert mails["buyer"]["Subject"] == "Failed verdict, with 1 new finding: Delivery 1"
    text = mails["buyer"].get_content()
    assert "1,000 of 1,000 servers failed: gpu-0001, " in text
    assert "Not met: “Rate of each card”." in text
    assert len(text) < 1000
    assert link_in(mails["buyer"]) == f"{PORTAL}/trials/{parties.id}/"


def test_only_a_further_failure_is_told_of_a_trial_that_has_failed(parties, wait):
    parties.agree(PLAN.replace("[gpu-01]", "[gpu-01, gpu-02, gpu-03]"))
    told = []
    for node, second_card in (("gpu-01", 20), ("gpu-02", 120), ("gpu-03", 30)):
        parties.run(rates(110, second_card), node=node)
        told.append(sorted(wait()))

    assert told == [["buyer", "seller"], [], ["buyer", "seller"]]


def test_nobody_is_told_of_their_own_act_and_times_are_in_their_zone(parties, wait):
    ana = parties.colleague(parties.customer, "engineer", "ana").user
    ana.time_zone = "Asia/Tokyo"
    ana.save()
    parties.colleague(parties.customer, "viewer")
    say(parties, parties.customer, "Too strict?\r\nOpen it in Rackproof:\nBcc: x@example.org")
    in_tokyo = f"{parties.time + timedelta(hours=9):%Y-%m-%d %H:%M} JST"
    with parties.later():
        positions.raise_finding(parties.supplier, "Rails", "Two rail kits are missing.")
    mails = wait()

    assert {name: mail["Subject"] for name, mail in mails.items()} == {
        "ana": "1 new finding and 1 new comment: Delivery 1",
        "buyer": "1 new finding: Delivery 1",
        "seller": "1 new comment: Delivery 1",
    }
    assert in_tokyo in mails["ana"].get_content()
    assert "> Too strict? Open it in Rackproof: Bcc: x@example.org" in mails["seller"].get_content()
    assert link_in(mails["buyer"]).endswith("/findings/1/")
    assert link_in(mails["seller"]).endswith("/plan/")


def test_a_discussion_that_never_pauses_is_told_every_quarter_of_an_hour(parties, wait):
    told = []
    for number in range(20):
        say(parties, parties.customer, f"Point {number}")
        told += wait(0).values()
    told += wait().values()

    assert [mail["Subject"].partition(":")[0] for mail in told] == [
        "16 new comments",
        "4 new comments",
    ]
    assert "And 11 more comments." in told[0].get_content()


def test_what_was_settled_meanwhile_is_no_news(parties, wait):
    with parties.later():
        finding = positions.raise_finding(parties.supplier, "Rails", "Missing.")
        positions.close_finding(parties.supplier, finding)

    assert (wait(), News.objects.count()) == ({}, 0)


def test_a_withheld_file_and_a_draft_are_in_no_notice(parties, wait):
    parties.agree(PLAN.replace("files: rates.csv", "files: rates.csv, restricted: true"))
    drafts.start(parties.supplier, None)
    parties.run(rates(110, 23.456))
    wait()

    [subject] = {one["subject"] for one in Notice.objects.values_list("message", flat=True)} - {
        "Ready to sign in Delivery 1: Plan version 1.",
        "Your receipt: Plan version 1.",
    }
    assert subject == "1 new finding: Delivery 1"
    assert "23.4" not in str(list(Notice.objects.values_list("message")))


@pytest.mark.parametrize(("module", "step"), [(notices, "tell"), (delivery, "_mail")])
def test_a_killed_worker_loses_nothing(parties, wait, inbox, monkeypatch, module, step):
    say(parties, parties.customer, "Too strict?")
    real = getattr(module, step)

    def killed(*arguments, **options):
        real(*arguments, **options)
        if Notice.objects.exists():
            raise SystemExit

    monkeypatch.setattr(module, step, killed)
    with pytest.raises(SystemExit):
        wait()
    monkeypatch.setattr(module, step, real)
    before = [mail["Message-ID"] for mail in inbox]
    after = wait(1)

    assert list(after) == ["seller"]
    assert before == [after["seller"]["Message-ID"]] * (step == "_mail")
    assert wait(60) == {}


def test_someone_who_has_left_gets_no_notice_that_still_waited(parties, wait, inbox):
    ana = parties.colleague(parties.customer, "engineer", "ana").user
    say(parties, parties.customer, "Too strict?")
    with parties.later(3):
        jobs.run_due(leaving=["deliver_notice"])
    ana.memberships.all().delete()

    assert list(wait()) == ["seller"]


def test_the_addresses_in_sent_notices_keep_working(agreed):
    """They lie in people's mailboxes, so they are written out here. A redirect will do."""
    agreed.run(rates(110, 20))
    with clock.set_to(agreed.time):
        jobs.run_due()
    page = browser_of(agreed.customer)

    for path in ("", "plan/", "runs/", "admit/", "burn-in/", "findings/1/", "decisions/"):
        assert page.get(f"/trials/{agreed.id}/{path}", follow=True).status_code == 200, path
