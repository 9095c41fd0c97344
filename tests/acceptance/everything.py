"""A portal that holds one of everything. All its data is synthetic."""

import json
import uuid
from datetime import timedelta

from acceptance.accounts import services as accounts
from acceptance.accounts.actors import as_member
from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.editor import drafts
from acceptance.fleet.services import baselines, maintenance
from acceptance.fleet.services.schedules import keep_schedules
from acceptance.jobs import services as jobs
from acceptance.notices.models import Webhook
from acceptance.offers.services import add_offer
from acceptance.review.models import Condition
from acceptance.review.services import conditions, decisions, packing_lists
from acceptance.trials.access import actor_in
from acceptance.trials.models import CachedStudy, CachedTile
from acceptance.trials.services import joint
from acceptance.trials.services.comments import comment
from acceptance.trials.storing.imports.services import start_import
from tests.acceptance.inspections.delivery import inspected
from tests.acceptance.nodes.agent import Agent
from tests.acceptance.parties import AGREE, PASSWORD, Parties, stored
from tests.evidence.bench import table
from tests.evidence.bench import uuid as card

NODES = ["gpu-01", "gpu-02"]
PLAN = """\
version: 1
title: Two small servers
retention: 1 year
system: {nodes: "gpu-[01-02]", gpus_per_node: 2}
stages: {load: {}, outage: {disruptive: true}}
artifacts:
  - {id: rates, stage: load, owner: supplier, files: rates.csv}
  - {id: log, stage: load, owner: supplier, files: job.log, restricted: true}
requirements:
  - {id: C-1, title: Rate, stage: load, metric: work.rate, each: gpu, at_least: 100 GB/s,
     source: specification}
  - {id: F, title: "Does it fit?", metric: attested, at_least: 3, source: specification}
"""
DAILY = """\
title: Daily checks
retention: 1 year
system: {nodes: "gpu-[01-02]", gpus_per_node: 2}
stages: {load: {}}
requirements:
  - {id: C-1, title: Rate, stage: load, metric: work.rate, each: gpu, relative_to: baseline,
     at_least: 90 %, source: specification}
schedules: [{id: daily, stage: load, every: 1 d}]
"""


def of_four_cards(*rates):
    labels = {"node": sorted(NODES * 2), "gpu": [0, 1] * 2, "uuid": list(map(card, range(4)))}
    return {"rates.csv": table("work.rate", rates, "GB/s", **labels)}


class Everything(Parties):
    """It acts in the accepted trial. `watch` is the later check, with two rounds."""

    def __init__(self):
        super().__init__(days_ago=10)
        document = {"tender.txt": stored({"": "The tender."})[0].blob}
        self.agree(PLAN, specification=document)
        self.run(of_four_cards(110, 111, 112, 113) | {"job.log": "Private.\n"}, nodes=NODES)
        with self.later():
            comment(self.supplier, "plan", "See the tender.", attachments=document)
            packing_lists.add_list(
                self.supplier, "shipped.csv", b"Part,Serial\nPSU,PS0001\nPSU,PS0001\n"
            )
        self._accept()
        self._watch()
        with self.later():
            self.offer, _ = add_offer(self.customer, "Another offer")
            drafts.start(self.customer, None)
            self.token = accounts.issue_token(self.supplier, "a script")
            accounts.invite_colleague(self.supplier, "new@example.org", Role.VIEWER)
        self._record()
        self._inspect()
        with self.later():
            self.refused_import = start_import(self.supplier, stored({"run.yaml": "id: r9"}))
        jobs.run_due()
        self._cache_and_wait()
        self.trial.draft_reports.create(decision=0, pdf=b"%PDF-\xff")
        self.trial.proposal_requests.create(
            user=self.customer.user, evaluation=self.trial.evaluation_id, refusal="Too late."
        )
        self.offer.reading_batches.create(lane=1, runs=["r1"], work=1)
        self.webhook = Webhook.objects.create(
            organisation=self.supplier.organisation, url="http://127.0.0.1:9/", secret="whsec_AA=="
        )

    def _cache_and_wait(self):
        trial, samples = self.trial, {"rates.csv": vars(stored({"": "A sample."})[0].blob)}
        study = CachedStudy.objects.filter(trial=trial).first()
        CachedTile.objects.create(study=study, level=0, place=0, data=b"\0\xff")
        trial.wanted_runs.create(plan_version=trial.plan, run="r1", entries=[])
        trial.drafts.get().dry_runs.create(user=self.customer.user, stage="load", samples=samples)

    def _accept(self):
        deadline = (clock.now() + timedelta(days=30)).date()
        rule = {"stage": "load", "metric": "work.rate", "each": "gpu", "at_least": "105 GB/s"}
        excepted = [
            conditions.Stipulation("Shown later.", "supplier", deadline, rule, (), requirement)
            for requirement in ("C-1", "F")
        ]
        self.decision = self.decide("accepted_with_comments", conditions=excepted)
        self.run(of_four_cards(110, 111, 112, 114), nodes=NODES)
        jobs.run_due()
        with self.later():
            closure = conditions.propose_closure(self.customer, Condition.objects.get(number=1))
        jobs.run_due()
        for actor in (self.customer, self.supplier):
            with self.later():
                conditions.sign_amendment(actor, closure, AGREE, password=PASSWORD)

    def _watch(self):
        accepted = self.id, self.customer, self.supplier
        with self.later():
            self.watch, self.customer = decisions.start_follow_up(
                self.customer, self.decision, "Daily checks"
            )
        self.id, self.supplier = self.watch.id, actor_in(self.watch, self.supplier.user)
        self.agree(DAILY)
        with self.later():
            maintenance.enter(self.supplier, kind="cooling", what="Fan", at=self.time, nodes=NODES)
        for day in range(2):
            with self.later(24 * 60):
                keep_schedules(uuid.UUID(int=0))
            run = self.run(of_four_cards(110, 111, 112, 115 + day), nodes=NODES)
            jobs.run_due()
        with self.later():
            self.rebaseline = baselines.propose(
                self.customer, round_id=run.trial_id, nodes=NODES, why="New fans."
            )
        self.id, self.customer, self.supplier = accepted

    def _inspect(self):
        member = as_member(self.supplier.organisation.memberships.get())
        self.inspection = inspected(member)
        accounts.issue_token(member, "an inspector")

    def _record(self):
        """One run that an agent has closed, and one that it is still sending."""
        for name in ("closed", "open"):
            self.agent = Agent(self, run=name, spool=name)
            assert self.agent.open().status_code == 200
            self.agent.send(b"token=hunter2\n", path="stdout.log", kind="originals")
            self.agent.send(b"x" * 70_000, path="stdout.log")
            live = json.dumps({"cards": [{"gpu": 0, "temperature": 60}]})
            self.agent.client.post(f"{self.agent.url}live/", live, "application/json")
            if name == "closed":
                assert self.agent.close({"stdout.log": b"x" * 70_000}).status_code == 200
        self.void = joint.void_run(self.supplier, self.trial.runs.get(name="closed"), "Botched.")
