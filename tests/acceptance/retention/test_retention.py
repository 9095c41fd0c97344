import os
import uuid
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import IntegrityError, connection, transaction
from django.urls import reverse

import evidence
from acceptance.accounts.models import Token
from acceptance.audit.models import Event
from acceptance.backup.fsck import fsck
from acceptance.common import blobs, clock, storage
from acceptance.fleet.services.schedules import keep_schedules
from acceptance.inspections.models import Inspection
from acceptance.jobs import services as jobs
from acceptance.notices.models import Notice, Webhook
from acceptance.retention import removal
from acceptance.retention.retention import apply_retention
from acceptance.review.services import decisions
from acceptance.review.services.conditions import Stipulation
from acceptance.signing.models import Proposal
from acceptance.trials.models import Manifest, Run, RunFile, Side, Trial
from acceptance.trials.services import trials
from acceptance.trials.services.comments import comment
from acceptance.trials.storing import files
from evidence.errors import InvalidDocument
from tests.acceptance.everything import Everything
from tests.acceptance.parties import PLAN, browser_of, rates, stored

LIMITED = PLAN + "retention: 90 days\n"
#: What belongs to people and organisations, or to the portal.
OUTLIVES_TRIALS = {
    *("accounts.User", "accounts.Organisation", "accounts.Membership", "accounts.Invitation"),
    *("audit.Chain", "audit.Event", "audit.Detail", "audit.Mention", "jobs.Job"),
    *("notices.Webhook", "signing.PortalKey", "trials.Tombstone"),
}


def on_days(*days):
    for day in days:
        with clock.set_to(clock.now() + timedelta(days=day)):
            apply_retention(uuid.UUID(int=0))
    return Trial.objects.count()


def accept(parties, plan=LIMITED):
    parties.agree(plan)
    run = parties.run(rates(110, 120))
    decision = parties.decide()
    jobs.run_due()
    return run.files.get().sha256, decision


def test_a_trial_goes_when_its_time_and_a_warning_have_run_out(parties, tmp_path):
    accept(parties)
    archive = parties.archive(tmp_path / "archive.zip")
    Webhook.objects.create(organisation=parties.supplier.organisation, url="-", secret="-")

    assert on_days(50) == 1
    assert not Notice.objects.filter(message__type="removal.announced")
    # As after a portal that was switched off: the warning still takes its time.
    assert on_days(400, 429) == 1
    assert Notice.objects.filter(message__type="removal.announced").count() == 1
    with clock.set_to(clock.now() + timedelta(days=429)):
        assert "will be removed from" in browser_of(parties.customer).get("/").text
    # A warning of long ago does not count.
    assert on_days(900) == 1
    assert on_days(931) == 0

    page = browser_of(parties.supplier).get(parties.url("trial"))
    assert (page.status_code, "90 days" in page.text) == (410, True)
    assert list(storage.names_in())
    on_days(939)
    assert not list(storage.names_in())
    assert fsck().problems == []
    assert evidence.verify(archive).intact


def test_a_removal_that_is_cut_short_shows_nothing_and_is_finished_later(agreed, monkeypatch):
    run = agreed.run(rates(110, 120))
    files.add_files(agreed.supplier, run, stored({"late.txt": "Late."}))
    jobs.run_due()
    supplier, token = browser_of(agreed.supplier), agreed.api()
    removal.remove(agreed.trial, "90 days", removal.Holdings.of(agreed.trial))

    @contextmanager
    def killed_after_the_files():
        yield
        if not RunFile.objects.exists():
            raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(removal, "in_turn", killed_after_the_files)
        with pytest.raises(SystemExit):
            on_days(0)

    assert Run.objects.exists()
    assert supplier.get(agreed.url("run", "r1")).status_code == 410
    assert "run r1" not in supplier.get(reverse("search"), {"q": "r1"}).text
    assert token.get(f"/api/v1/trials/{agreed.id}/runs/").status_code == 401
    assert fsck().problems == []
    assert on_days(0) == 0
    assert not Manifest.objects.exists()


def test_a_comment_starts_the_time_again(parties):
    accept(parties)
    on_days(70)
    with clock.set_to(clock.now() + timedelta(days=80)):
        comment(parties.supplier, "plan", "We dispute this.")

    assert on_days(101, 141, 169) == 1
    assert on_days(172) == 0


def test_a_trial_stays_if_someone_acts_while_its_files_are_listed(parties):
    accept(parties)
    holdings = removal.Holdings.of(parties.trial)
    comment(parties.supplier, "plan", "We dispute this.")

    removal.remove(parties.trial, "90 days", holdings)

    assert Trial.objects.filter(id=parties.id).exists()


@pytest.mark.parametrize("why", ["no limit", "undecided", "condition", "unanswered", "baseline"])
def test_doubt_keeps_a_trial(parties, why):
    if why in ("undecided", "condition"):
        parties.agree(LIMITED)
        parties.run(rates(110, 20))
    else:
        _, decision = accept(parties, PLAN if why == "no limit" else LIMITED)
    if why == "condition":
        due = (clock.now() + timedelta(days=9)).date()
        exception = Stipulation("A new card.", "supplier", due, "C-1", (), "C-1")
        parties.decide("accepted_with_comments", conditions=[exception])
    if why == "unanswered":
        parties.propose(LIMITED.replace("90 days", "30 days"))
    if why == "baseline":
        decisions.start_follow_up(parties.customer, decision, "Later")

    on_days(5000, 6000)

    assert Trial.objects.filter(id=parties.id).exists()


@pytest.mark.parametrize("day", [0, 131])
def test_a_file_that_another_trial_has_stays(parties, day):
    sha256, _ = accept(parties)
    if day:
        on_days(100, 131)
    _, actor = trials.start_trial(parties.customer, "Other", Side.CUSTOMER)
    # On day 131 it is set aside, as if this upload had been in flight.
    comment(actor, "plan", "The same.", attachments={"a.csv": blobs.Blob(sha256, 1)})

    assert on_days(100, 131, 140, 150) == 1
    assert blobs.verified_path(sha256).read_text() == rates(110, 120)["rates.csv"]
    assert fsck().problems == []


def test_old_rounds_go_but_not_the_newest_or_a_baseline(db):
    world = Everything()
    for _ in range(2):
        with world.later(24 * 60):
            keep_schedules(uuid.UUID(int=0))
            jobs.run_due()
    before = list(world.watch.rounds.values_list("number", flat=True))

    on_days(300)
    assert world.watch.rounds.count() == len(before)
    on_days(400)
    jobs.run_due()

    chosen = world.watch.rounds.get(trial=world.rebaseline.round_id).number
    assert set(world.watch.rounds.values_list("number", flat=True)) == {chosen, max(before)}
    assert len(before) > 2
    assert browser_of(world.customer).get(f"/trials/{world.watch.id}/fleet/").status_code == 200
    assert fsck().problems == []


def test_removal_leaves_no_row_of_a_trial_in_any_table(transactional_db):
    world = Everything()
    Proposal.objects.filter(state="open").update(state="withdrawn")
    # As if it had become this trial. Its token is the organisation's, and would stay.
    Inspection.objects.update(trial=world.trial)
    Token.objects.filter(name="an inspector").delete()
    with transaction.atomic():
        rounds = [one.trial for one in world.watch.rounds.all()]
        for trial in (*rounds, world.watch, world.offer, world.trial):
            removal.remove(trial, "1 year", removal.Holdings.of(trial))
    on_days(0)

    own = (one for one in apps.get_models() if one.__module__.startswith("acceptance."))
    assert {one._meta.label for one in own if one._base_manager.exists()} <= OUTLIVES_TRIALS
    assert not Event.objects.filter(chain=world.id)
    with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
        cursor.execute("DELETE FROM audit_event")


@pytest.mark.parametrize("retention", ["29 days", "for ever", "7", "-1 years"])
def test_a_retention_is_a_time_of_at_least_30_days(parties, retention):
    with pytest.raises(InvalidDocument, match="retention"):
        parties.propose(f"{PLAN}retention: '{retention}'\n")


def test_an_upload_that_never_joined_a_trial_goes_unless_a_run_takes_it_up(agreed):
    kept = agreed.run(rates(110, 120)).files.get().sha256
    _, taken_up = stored({"a.txt": "abandoned", "b.txt": "taken up"})
    on_days(13)
    assert len(list(storage.names_in())) == 3

    on_days(15)
    files.add_files(agreed.supplier, agreed.trial.runs.get(), [taken_up])
    on_days(23)

    assert {name[3:] for name in storage.names_in()} == {kept, taken_up.blob.sha256}
    assert fsck().problems == []


def test_what_a_killed_process_was_writing_goes_after_a_week(agreed):
    folder = Path(default_storage.path("ab"))
    never_ended = storage.writing(folder / "whole", ContentFile(b"half of a log"))
    never_ended.__enter__()

    on_days(6)
    assert len(list(folder.iterdir())) == 1
    on_days(8)
    assert list(folder.iterdir()) == []


def test_files_that_are_older_than_the_database_are_never_taken_for_strays(agreed):
    [old] = stored({"a.txt": "of an earlier database"})
    os.utime(blobs.path_of(old.blob.sha256), (1e9, 1e9))

    on_days(15, 30)

    assert blobs.verified_path(old.blob.sha256)
