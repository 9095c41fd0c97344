"""Two organisations and their trial, driven through the same services as the pages."""

import io
from datetime import timedelta

from django.conf import settings
from django.test import Client
from django.urls import reverse
from PIL import Image

from acceptance.accounts import services as accounts
from acceptance.accounts.models import Role
from acceptance.common import blobs, clock
from acceptance.jobs import services as jobs
from acceptance.review.archives import archive
from acceptance.review.models import Outcome
from acceptance.review.services import decisions
from acceptance.signing.models import Statement
from acceptance.trials.access import actor_in
from acceptance.trials.models import Side, Trial
from acceptance.trials.services import plans, trials
from acceptance.trials.storing import runs, uploads
from acceptance.trials.storing.files import Upload
from evidence.runs.description import RunDescription

PASSWORD = "a long test password"
AGREE, DECLINE = Statement.Stance.AGREE, Statement.Stance.DECLINE
PLAN = """\
version: 1
title: One small server
system: {nodes: [gpu-01], gpus_per_node: 2}
stages:
  load: {purpose: Heat both cards., command: burn 60, reruns: 1}
artifacts:
  - {id: rates, title: Rates, stage: load, owner: supplier, files: rates.csv}
requirements:
  - {id: C-1, title: Rate of each card, stage: load, metric: work.rate, each: gpu,
     at_least: 100 GB/s, source: specification, artifact: rates}
"""


def rates(*values):
    """A synthetic measurement table with one rate for each card."""
    rows = (f"work.rate,{gpu},{value},GB/s\n" for gpu, value in enumerate(values))
    return {"rates.csv": "metric,gpu,value,unit\n" + "".join(rows)}


def stored(files):
    return [
        Upload(path, blobs.store(io.BytesIO(body.encode() if isinstance(body, str) else body)))
        for path, body in files.items()
    ]


def picture(kind="PNG", size=(120, 40), mode="RGB", colour="navy", **options):
    Image.new("RGB" if mode == "CMYK" else mode, size, colour).convert(mode).save(
        file := io.BytesIO(), kind, **options
    )
    return file.getvalue()


def organisation(name):
    """Its administrator."""
    user = accounts.create_user(email=f"{name}@example.org", name=f"{name} lead", password=PASSWORD)
    return accounts.create_organisation(name, user)


def browser_of(actor):
    client = Client()
    client.force_login(actor.user)
    return client


class Parties:
    """The trial starts some days ago, so that runs have room between its agreement and now."""

    def __init__(self, title="Delivery 1", days_ago=2):
        self.time = clock.now().replace(microsecond=0) - timedelta(days=days_ago)
        buyer, seller = organisation("buyer"), organisation("seller")
        with self.later():
            trial, self.customer = trials.start_trial(buyer, title, Side.CUSTOMER)
            secret = trials.invite_party(self.customer, seller.user.email)
            trials.join_trial(accounts.find_invitation(secret), seller)
        self.id = trial.id
        self.supplier = actor_in(self.trial, seller.user)

    def later(self, minutes=1):
        self.time += timedelta(minutes=minutes)
        return clock.set_to(self.time)

    @property
    def trial(self):
        return Trial.objects.get(id=self.id)

    @property
    def result(self):
        """The verdict, once the worker has done what is due."""
        jobs.run_due()
        return self.trial.evaluation.result

    def url(self, name, *arguments):
        return reverse(name, args=[self.id, *arguments])

    def colleague(self, of, role, name=None):
        name = name or f"{of.party}-{role}"
        user = accounts.create_user(email=f"{name}@example.org", name=name, password=PASSWORD)
        of.organisation.memberships.create(user=user, role=Role(role))
        return actor_in(self.trial, user)

    def propose(self, source=PLAN, **options):
        with self.later():
            after = self.trial.plan_versions.count()
            return plans.propose_plan(self.customer, source, after=after, **options)

    def agree(self, source=PLAN, **options):
        version = self.propose(source, **options)
        for actor in (self.customer, self.supplier):
            with self.later():
                plans.sign_plan(actor, version, AGREE, password=PASSWORD)
        jobs.run_due()
        return version

    def description(self, **fields):
        """Of the next ten minutes."""
        start = self.time + timedelta(minutes=1)
        self.time = start + timedelta(minutes=10)
        usual = {"id": runs.next_run_name(self.trial), "stage": "load"}
        usual |= {} if "nodes" in fields else {"node": "gpu-01"}
        times = {"started": clock.iso(start), "ended": clock.iso(self.time)}
        return RunDescription.model_validate(usual | times | fields)

    def run(self, files, by=None, **fields):
        description = self.description(**fields)
        with self.later():
            return uploads.report_run(by or self.supplier, description, stored(files))

    def propose_decision(self, outcome=Outcome.ACCEPTED, **terms):
        jobs.run_due()
        with self.later():
            decision = decisions.propose_decision(
                self.customer, self.trial.evaluation_id, decisions.Terms(Outcome(outcome), **terms)
            )
        jobs.run_due()
        return decision

    def decide(self, outcome=Outcome.ACCEPTED, **terms):
        decision = self.propose_decision(outcome, **terms)
        for actor in (self.customer, self.supplier):
            with self.later():
                decisions.sign_decision(actor, decision, AGREE, password=PASSWORD)
        return decision

    def archive(self, path, owner=None):
        """Of the latest decision, once the worker has done what is due."""
        jobs.run_due()
        with path.open("wb") as file:
            file.writelines(archive.stream(self.trial.decisions.last(), owner))
        return path

    def download(self, name, *arguments, client=None):
        """A draft report or an export, once the worker has made it."""
        client, url = client or browser_of(self.customer), self.url(name, *arguments)
        if not (answer := client.get(url)).streaming:
            jobs.run_due(leaving=settings.JOBS.keys() - {"make_draft"})
            answer = client.get(url, {"awaited": ""})
        return answer.getvalue()

    def api(self, actor=None):
        secret = accounts.issue_token(actor or self.supplier, "test")
        return Client(headers={"Authorization": f"Bearer {secret}"})
