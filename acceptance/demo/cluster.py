"""A simulated cluster that is checked every week. One server clogs, and another's cable fails."""

import uuid
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np

from acceptance.common import clock
from acceptance.demo.example import Example, Members, plan_text, table
from acceptance.fleet.services import maintenance
from acceptance.fleet.services.schedules import keep_schedules
from evidence.documents.tree import dump_tree, load_tree

NODES = [f"node-{number:02}" for number in range(1, 33)]
PAIRS = [(node, NODES[(n + step) % 32]) for n, node in enumerate(NODES) for step in (1, 8)]
WEEKS, CARDS = 12, 4
_CARD_WEEK, _HOT_WEEK, _CABLE_WEEK = 4, 6, 10


class Cluster:
    def __init__(self) -> None:
        self._random = np.random.default_rng(64)
        self._own = self._random.uniform(0.98, 1.02, (len(NODES), CARDS))

    def _noisy(self, value: float, noise: float = 0.005) -> str:
        return f"{value * self._random.normal(1, noise):.5g}"

    def load(self, week: int) -> Iterator[tuple[Any, ...]]:
        for n, gpu in np.ndindex(len(NODES), CARDS):
            node, is_new = NODES[n], (n, gpu) == (20, 1) and week >= _CARD_WEEK
            card = (node, gpu, f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, f'{n} {gpu} {is_new}')}")
            clogged = 0.018 * max(week - _HOT_WEEK, 0) * (node == "node-07")
            own = float(self._own[n, gpu]) - clogged
            yield "burn.rate", self._noisy(290 * own), "TFLOP/s", *card
            yield "burn.errors", 0, "", *card
            yield "gpu.temperature", self._noisy(68 + (1 - own) * 200, 0.02)[:2], "degC", *card
            yield "gpu.serial", f"16521{is_new:d}00{n + 1:03}{gpu:02}", "", *card
            yield "gpu.sm_clock", round(1380 * own), "MHz", *card

    def fabric(self, week: int) -> Iterator[tuple[Any, ...]]:
        for pair in PAIRS:
            rate = 190 * (0.55 if "node-23" in pair and week >= _CABLE_WEEK else 1)
            yield "rdma.bandwidth", self._noisy(rate), "Gb/s", *pair, 0


def create(members: Members) -> None:
    example = Example.start(members, "Cluster of 32 servers: checked every week", 7 * WEEKS - 4)
    plan = load_tree(plan_text("cluster.yaml")).root
    pairs: dict[str, list[str]] = plan["stages"]["fabric"].setdefault("pairs", {})
    for src, dst in PAIRS:
        pairs.setdefault(src, []).append(dst)
    example.agree(dump_tree(plan))
    cluster, start = Cluster(), example.time
    for week in range(WEEKS):
        example.time = start + timedelta(weeks=week)
        example.act(keep_schedules, uuid.UUID(int=0), settle=False)
        if week == _CARD_WEEK:
            what = "Card 1 replaced after memory errors."
            given = {"kind": "parts", "what": what, "at": example.time, "nodes": ["node-21"]}
            example.act(maintenance.enter, example.supplier, **given, settle=False)
        fields: dict[str, Any] = {"settle": False, "schedule": "weekly checks"}
        load = table("metric,value,unit,node,gpu,uuid", cluster.load(week))
        pinned = plan["stages"]["load"]["frozen"]
        example.report("load", NODES, {"cards.csv": load}, 15, context=pinned, **fields)
        fabric = table("metric,value,unit,src,dst,rail", cluster.fabric(week))
        example.report("fabric", NODES, {"pairs.csv": fabric}, 15, **fields)
    example.time = clock.now() - timedelta(minutes=5)
    example.act(keep_schedules, uuid.UUID(int=0))
