"""Two simulated cloud offers for one plan. The one that is cheaper by the hour is slower."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from acceptance.common import clock
from acceptance.demo.example import AGREE, Example, Members, plan_text, table
from acceptance.offers.services import add_offer
from acceptance.trials.services import joint, workload

TITLE = "Cloud trial: 8 GPUs for training"
_FROZEN = {"precision": "bf16", "batch": "512", "sequence": "4096"}


@dataclass(frozen=True)
class Cloud:
    tokens_per_gpu: int
    efficiency: float
    price: str
    provisioning_s: int
    tail_ms: int
    fit: int


_CLOUDS = (
    Cloud(10_100, 0.95, "2.90", 150, 310, 4),
    Cloud(9_800, 0.915, "2.75", 660, 380, 3),
)


def _steps(
    random: np.random.Generator, count: int, noise: float, **usual: tuple[float, str]
) -> str:
    rows = (
        (metric.replace("__", "."), f"{value * random.normal(1, noise):.5g}", unit, step)
        for step in range(count)
        for metric, (value, unit) in usual.items()
    )
    return table("metric,value,unit,step", rows)


def _marks(cloud: Cloud, start: datetime, random: np.random.Generator) -> str:
    waited = cloud.provisioning_s * random.uniform(0.85, 1.15)
    events = {
        "requested": -90 - waited,
        "provisioned": -90,
        "image_ready": 0,
        "first_useful_step": 70,
    }
    rows = (
        ("mark.event", name, clock.iso(start + timedelta(seconds=s))) for name, s in events.items()
    )
    return table("metric,value,time", rows)


def _try(example: Example, cloud: Cloud, random: np.random.Generator) -> None:
    def report(stage: str, outputs: dict[str, str], minutes: int) -> None:
        example.report(stage, ["cloud-1"], outputs, minutes, settle=False, context=_FROZEN)

    report(
        "one GPU",
        {
            "steps.csv": _steps(
                random, 30, 0.01, train__throughput=(cloud.tokens_per_gpu, "tokens/s")
            )
        },
        10,
    )
    for _ in range(3):
        rate = 8 * cloud.tokens_per_gpu * cloud.efficiency * random.normal(1, 0.004)
        times = {
            "train__step_time": (2.1, "s"),
            "train__collective_time": (2.1 * (1 - cloud.efficiency), "s"),
        }
        steps = _steps(random, 105, 0.01, train__throughput=(rate, "tokens/s"), **times)
        report(
            "training", {"steps.csv": steps, "marks.csv": _marks(cloud, example.time, random)}, 35
        )
    for _ in range(2):
        rows = [
            row
            for users in (8, 32, 64)
            for row in (
                (
                    "serve.latency",
                    round(cloud.tail_ms * (users / 32) ** 0.7 * random.normal(1, 0.03)),
                    "ms",
                    users,
                    "ttft",
                    99,
                ),
                (
                    "serve.throughput",
                    round(users**0.8 * random.normal(1, 0.02), 2),
                    "req/s",
                    users,
                    "",
                    "",
                ),
                ("serve.requests", 2000, "", users, "", ""),
            )
        ]
        report(
            "serving",
            {"sweep.csv": table("metric,value,unit,concurrency,kind,percentile", rows)},
            10,
        )
    assert example.trial.plan
    question = example.trial.plan.plan.requirements[-1]
    words = "Our Terraform module and job scripts were run there."
    answer = example.act(
        workload.attest, example.customer, question, str(cloud.fit), words, settle=False
    )
    example.act(joint.answer, example.supplier, [answer.id], AGREE)


def create_offers(members: Members) -> None:
    random, first = np.random.default_rng(3), Example.start(members, f"{TITLE}, first offer", 14)
    first.agree(plan_text("cloud.yaml"))
    _try(first, _CLOUDS[0], random)
    trial, customer = first.act(
        add_offer, first.customer, f"{TITLE}, second offer", alone_with="A self-service cloud"
    )
    second, document = Example(trial, customer, customer, first.time), trial.drafts.get().document
    document["analyses"][-1] |= {"per_gpu_hour": _CLOUDS[1].price}
    trial.drafts.all().delete()
    second.agree(json.dumps(document), signers=1)
    _try(second, _CLOUDS[1], random)
