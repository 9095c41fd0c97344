"""A simulated cluster of 64 nodes, accepted six months ago and checked ever since."""

import uuid
from collections.abc import Iterator
from datetime import timedelta
from importlib.resources import files
from typing import Any

import numpy as np

from acceptance.common import clock
from acceptance.demo.example import AGREE, Example, Members, password_of
from acceptance.fleet.services import baselines, maintenance
from acceptance.fleet.services.schedules import keep_schedules
from acceptance.review.models import Outcome
from acceptance.review.services import decisions
from acceptance.trials.access import actor_in
from evidence.documents.tree import dump_tree, load_tree

NODES = [f"node-{number:02}" for number in range(1, 65)]
PAIRS = [(node, NODES[(n + step) % 64]) for n, node in enumerate(NODES) for step in (1, 16)]
DAYS, CARDS = 183, 2
_FIRMWARE_DAY, _CARD_DAY, _HOT_DAY, _CABLE_DAY = 96, 120, 138, 165
_MISSED, _ABSENT = (63,), {81: "node-52"}


class Cluster:
    """Two partitions, with a firmware rollout, a replaced card, a clogging node and a bad cable."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(64)
        self._own = self._random.uniform(0.98, 1.02, (len(NODES), CARDS + 1))

    def _noisy(self, value: float, noise: float = 0.005) -> str:
        return f"{value * self._random.normal(1, noise):.5g}"

    def table(self, stage: str, day: int) -> str:
        rows = getattr(self, f"_{stage}")(day)
        present = (row for row in rows if _ABSENT.get(day) not in row)
        lines = (["metric", "value", "unit", "node", "gpu", "uuid", "src", "dst", "rail"], *present)
        return "".join(",".join(map(str, (*row, *[""] * (9 - len(row))))) + "\n" for row in lines)

    def _smoke(self, day: int) -> Iterator[tuple[Any, ...]]:
        for n, node in enumerate(NODES):
            is_updated = n < 32 and day >= _FIRMWARE_DAY
            rate = 310 * self._own[n, CARDS] * (0.97 if is_updated else 1) * _clogged(node, day)
            yield "stream.bandwidth", self._noisy(rate), "GB/s", node
            yield "bios.version", "2.4.1" if is_updated else "2.3.0", "", node
            yield "gpu.model", "NVIDIA A100" if n < 32 else "NVIDIA H100", "", node

    def _load(self, day: int) -> Iterator[tuple[Any, ...]]:
        for n, gpu in np.ndindex(len(NODES), CARDS):
            node, is_new = NODES[n], (n, gpu) == (40, 1) and day >= _CARD_DAY
            card = (node, gpu, f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, f'{n} {gpu} {is_new}')}")
            own = float(self._own[n, gpu]) * _clogged(node, day)
            # The air-cooled partition slows with heat, and the liquid-cooled one does not.
            heat = 70 + (1 - own) * 250 if n < 32 else 52 + self._own[n - 32, gpu] * 90 - 90
            yield "burn.rate", self._noisy((290 if n < 32 else 720) * own), "TFLOP/s", *card
            yield "gpu.temperature", self._noisy(heat, 0.02)[:2], "degC", *card
            yield "gpu.serial", f"16521{is_new:d}00{n + 1:03}{gpu:02}", "", *card
            yield "gpu.power", self._noisy(395 if n < 32 else 690), "W", *card
            yield "gpu.sm_clock", round((1380 if n < 32 else 1750) * own), "MHz", *card

    def _fabric(self, day: int) -> Iterator[tuple[Any, ...]]:
        for pair in PAIRS:
            rate = 190 * (0.55 if "node-23" in pair and day >= _CABLE_DAY else 1)
            yield "rdma.bandwidth", self._noisy(rate), "Gb/s", "", "", "", *pair, 0

    def _training(self, day: int) -> Iterator[tuple[Any, ...]]:
        yield "train.throughput", self._noisy(410_000), "tokens/s"
        yield "mlperf.run_time", self._noisy(212), "min"
        yield "checkpoint.pause", self._noisy(41, 0.02), "s"


def _clogged(node: str, day: int) -> float:
    return 1 - 0.0017 * max(day - _HOT_DAY, 0) * (node == "node-07")


def _plan(*, recurring: bool) -> str:
    plan = load_tree(files(__package__).joinpath("cluster.yaml").read_text(encoding="utf-8")).root
    pairs = plan["stages"]["fabric"].setdefault("pairs", {})
    for src, dst in PAIRS:
        pairs.setdefault(src, []).append(dst)
    if not recurring:
        del plan["schedules"]
        for rule in (one for one in plan["requirements"] if one.get("relative_to") == "baseline"):
            rule |= {"relative_to": "peers", "source": "reference_server"}
    return dump_tree(plan)


def create(members: Members) -> None:
    cluster, accepted = Cluster(), Example.start(members, "Cluster of 64 nodes: accepted", DAYS + 1)
    accepted.agree(_plan(recurring=False))
    for stage in ("smoke", "load", "fabric", "training"):
        table = {"results.csv": cluster.table(stage, 0)}
        accepted.report(stage, NODES, table, 20, settle=stage == "training")
    accepted.decide(decisions.Terms(Outcome.ACCEPTED))
    signed, title = accepted.trial.decisions.get(), "Cluster of 64 nodes: six months on"
    trial, customer = accepted.act(decisions.start_follow_up, accepted.customer, signed, title)
    later = Example(trial, customer, actor_in(trial, accepted.supplier.user), accepted.time)
    later.agree(_plan(recurring=True))
    start = later.time
    for day in range(0, DAYS, 3):
        later.time = start + timedelta(days=day)
        later.act(keep_schedules, uuid.UUID(int=0), settle=False)
        if day == _CARD_DAY:
            what = "Card 1 replaced after memory errors."
            given = {"kind": "parts", "what": what, "at": later.time, "nodes": ["node-41"]}
            later.act(maintenance.enter, later.supplier, **given, settle=False)
        _run_what_is_due(later, cluster, day)
        if day == _CARD_DAY:
            _sign_baseline(later)
    later.time = clock.now() - timedelta(minutes=5)
    later.act(keep_schedules, uuid.UUID(int=0))


def _run_what_is_due(example: Example, cluster: Cluster, day: int) -> None:
    due = example.trial.rounds.filter(due_at__gt=example.time, trial__runs=None)
    for one in due if day not in _MISSED else ():
        for stage in one.stages:
            nodes = [node for node in NODES if node != _ABSENT.get(day)]
            for _ in range(1 + (stage == "load" and day >= _CABLE_DAY)):
                table = {"results.csv": cluster.table(stage, day)}
                example.report(stage, nodes, table, 20, settle=False, schedule=one.schedule)
    example.act(lambda: None, settle=day % 24 == 0)


def _sign_baseline(example: Example) -> None:
    tested = example.trial.rounds.filter(schedule="after a change").latest("opens_at")
    given: dict[str, Any] = {
        "round_id": tested.trial_id,
        "nodes": ["node-41"],
        "why": "It has a new card.",
    }
    proposed = example.act(baselines.propose, example.customer, **given)
    for actor in (example.customer, example.supplier):
        example.act(baselines.sign, actor, proposed, AGREE, password=password_of(actor.party))
