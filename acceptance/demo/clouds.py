"""Three simulated cloud offers for one plan, and a week of evaluation beside training."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files

import numpy as np

from acceptance.accounts import services as accounts
from acceptance.common import clock
from acceptance.demo.example import AGREE, Example, Members, password_of
from acceptance.offers.services import add_offer
from acceptance.trials.access import actor_in
from acceptance.trials.evaluation import workload_review
from acceptance.trials.services import joint, trials, workload

TITLE = "Cloud trial: 8 GPUs for training"
_FROZEN = {"precision": "bf16", "batch": "512", "sequence": "4096"}
_SHAPE = {"model_size": "7e9", "sequence": "4096", "batch": "512", "suite_size": "1200"}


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
    Cloud(10_080, 0.95, "2.45", 660, 380, 3),
    Cloud(9_900, 0.81, "1.99", 95, 520, 3),
)


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _table(header: str, rows: Iterable[tuple[object, ...]]) -> str:
    return "".join(f"{line}\n" for line in (header, *(",".join(map(str, row)) for row in rows)))


def _steps(
    random: np.random.Generator, count: int, noise: float, **usual: tuple[float, str]
) -> str:
    rows = (
        (metric.replace("__", "."), f"{value * random.normal(1, noise):.5g}", unit, step)
        for step in range(count)
        for metric, (value, unit) in usual.items()
    )
    return _table("metric,value,unit,step", rows)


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
    return _table("metric,value,time", rows)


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
            {"sweep.csv": _table("metric,value,unit,concurrency,kind,percentile", rows)},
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
    random, first = np.random.default_rng(3), Example.start(members, TITLE, 14)
    first.agree(_source("cloud.yaml"))
    _try(first, _CLOUDS[0], random)
    user = accounts.create_user(
        email="cloud@example.org", name="Demo cloud", password=password_of("supplier")
    )
    other = accounts.create_organisation("Example Cloud", user)
    for cloud, alone_with in zip(_CLOUDS[1:], ("", "A self-service cloud"), strict=True):
        title = f"{TITLE}, {'tried alone' if alone_with else 'second quarter'}"
        trial, customer = first.act(add_offer, first.customer, title, alone_with=alone_with)
        if not alone_with:
            secret = first.act(trials.invite_party, customer, user.email)
            first.act(trials.join_trial, accounts.find_invitation(secret), other)
        example = Example(
            trial, customer, customer if alone_with else actor_in(trial, user), first.time
        )
        document = trial.drafts.get().document
        document["analyses"][-1] |= {"per_gpu_hour": cloud.price}
        trial.drafts.all().delete()
        example.agree(json.dumps(document), 1 if alone_with else 2)
        _try(example, cloud, random)


def create_study(members: Members) -> None:
    random, study = (
        np.random.default_rng(5),
        Example.start(members, "Nightly evaluation beside training", 12),
    )
    study.agree(_source("nights.yaml"))
    for night in range(6):
        is_shared, study.time = night > 1, study.time.replace(hour=22) + timedelta(days=night == 0)
        steps = _steps(
            random,
            320,
            0.025 if is_shared else 0.01,
            train__step_time=(2.12 if is_shared else 2, "s"),
        )
        signals = {
            "gpu__memory_used": (71_000 if is_shared else 52_000, "MiB"),
            "gpu__sm_clock": (1755, "MHz"),
        }
        outputs = {
            "steps.csv": steps,
            "signals.csv": _steps(random, 5, 0.002, host__cpu_iowait=(1, "%"), **signals),
        }
        if is_shared:
            began = f"{study.time + timedelta(hours=1):%Y-%m-%dT%H:%M:%S}"
            job = f"{4100 + night}|nightly-eval|COMPLETED|train-1|{began}"
            outputs["sacct.txt"] = f"JobID|JobName|State|NodeList|Start\n{job}\n"
        study.report(
            "shared" if is_shared else "clean",
            ["train-1"],
            outputs,
            7 * 60,
            settle=night == 5,
            context=_SHAPE,
        )
    assert study.trial.evaluation
    answers = {
        "choice": "pool",
        "concurrency": 2,
        "suite_version": "2026.11",
        "prompt_lengths": "median 900 tokens",
    }
    found = workload_review(study.trial.evaluation).studies[0][0]
    proposal = study.act(workload.place_evaluation, study.customer, found, answers | _SHAPE)
    study.act(joint.answer, study.supplier, [proposal.id], AGREE)
