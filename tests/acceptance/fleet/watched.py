"""An accepted fleet that is checked on a schedule. All its data is synthetic."""

import random
import uuid
from datetime import timedelta

from acceptance.common import clock
from acceptance.fleet.services.schedules import keep_schedules
from acceptance.jobs import services as jobs
from acceptance.review.services import decisions
from acceptance.trials.access import actor_in
from acceptance.trials.models import Run
from tests.acceptance.parties import Parties, browser_of
from tests.evidence.bench import table
from tests.evidence.bench import uuid as card

NODES = ["n1", "n2", "n3", "n4"]
PLAN = """\
title: Four nodes
system: {nodes: "n[1-4]", gpus_per_node: 2}
stages: {load: {duration: 10 min}}
requirements:
  - {id: R, title: Rate, stage: load, metric: work.rate, each: gpu, source: specification, %s}
"""
SCHEDULED = PLAN % "relative_to: baseline, at_least: 90 %" + (
    "schedules:\n"
    "  - {id: daily, stage: load, every: 1 d}\n"
    "  - {id: changed, stage: all, after: change, within: 2 d}\n"
)


class Watched(Parties):
    """Four nodes of two cards, accepted at 100 GB/s and then checked daily."""

    def __init__(self, scheduled=SCHEDULED):
        super().__init__(days_ago=40)
        self.cards, self.driver, self._chance = list(range(8)), "550.1", random.Random(1)
        self.agree(PLAN % "at_least: 90 GB/s")
        self.measure()
        signed = self.decide()
        with self.later():
            trial, self.customer = decisions.start_follow_up(self.customer, signed, "Watch")
        self.id, self.supplier = trial.id, actor_in(trial, self.supplier.user)
        self.agree(scheduled)

    def measure(self, slow=(), nodes=NODES, noise=0, **fields):
        slots = [slot for slot in range(8) if NODES[slot // 2] in nodes]
        rates = [dict(slow).get(slot, 100) + self._chance.gauss(0, noise) for slot in slots]
        labels = {
            "node": [NODES[slot // 2] for slot in slots],
            "gpu": [slot % 2 for slot in slots],
            "uuid": [card(self.cards[slot]) for slot in slots],
        }
        files = {
            "rates.csv": table("work.rate", rates, "GB/s", **labels),
            "heat.csv": table("gpu.temperature", [60 + slot for slot in slots], "degC", **labels),
            "driver.csv": table("driver.version", [f"v{self.driver}"] * len(nodes), node=nodes),
        }
        run = self.run(files, nodes=nodes, **fields)
        self.settle()
        return Run.objects.get(id=run.id)

    def settle(self):
        with clock.set_to(self.time):
            jobs.run_due()

    def next_day(self):
        self.time += timedelta(days=1)
        for _ in range(2):
            with clock.set_to(self.time):
                keep_schedules(uuid.UUID(int=0))
            self.settle()

    def verdicts(self, schedule="daily"):
        return [one.verdict for one in self.trial.rounds.filter(schedule=schedule).with_verdicts()]

    def page(self, name, *arguments):
        return browser_of(self.customer).get(self.url(name, *arguments)).text

    def act(self, service, *arguments, **options):
        with self.later():
            result = service(*arguments, **options)
        self.settle()
        return result
