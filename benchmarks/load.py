"""Simulated agents and people against the services of docker-compose.yml, on loopback.

    python -m benchmarks.load [--agents 1000] [--seconds 180] [--uploads-only]

The exit status is 1 if the uploads' p99 is 500 ms or more.
"""

import argparse
import asyncio
import itertools
import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime

import numpy as np

from benchmarks.simulated_agent import CARDS, SimulatedAgent, call
from tests.deployment.clients import PARTIES
from tests.deployment.stack import PORTAL, Stack

EVERY, PEOPLE, AT_ONCE = 10, 5, 8
PAGES = ("", "runs/", "nodes/", "agents/", "runs/a1/recording/", "runs/a1/", "audit/", "plan/")
PLAN = """\
title: Simulated fleet
system: {nodes: "n[1-%d]", gpus_per_node: 8}
stages: {load: {}}
requirements:
  - {id: T, stage: load, metric: gpu.temperature, each: gpu, at_most: 85 C, source: specification}
"""


class Load:
    def __init__(self, stack: Stack, count: int) -> None:
        code = f"parties = Parties(); parties.agree({PLAN % count!r})\n"
        self.trial = stack.python(f"{PARTIES}{code}print(json.dumps(handed_over(parties)))")
        self.stack, self.port = stack, stack.ports["web"]
        self.agents = [SimulatedAgent(self.port, self.trial["id"], n + 1) for n in range(count)]
        self.times: dict[str, list[float]] = defaultdict(list)

    async def as_fast_as_possible(self, calls: Iterable[Callable[[], Awaitable[None]]]) -> float:
        waiting, start = iter(calls), time.monotonic()

        async def work() -> None:
            for one in waiting:
                await one()

        await asyncio.gather(*(work() for _ in range(AT_ONCE)))
        return time.monotonic() - start

    async def settle(self) -> float:
        start, due = time.monotonic(), "SELECT 1 FROM jobs_job WHERE name = 'evaluate' LIMIT 1"
        while self.stack.sql(due):
            await asyncio.sleep(1)
        return time.monotonic() - start

    async def record(self, agent: SimulatedAgent) -> None:
        """Timed from when each report was due, so that a slow answer hides no later one."""
        due = time.monotonic() + random.uniform(0, EVERY)
        while agent.reports:
            await asyncio.sleep(due - time.monotonic())
            await agent.report()
            self.times["Upload"].append(time.monotonic() - due)
            due += EVERY * random.uniform(0.8, 1.2)

    async def browse(self, person: int) -> None:
        cookie = f"Cookie: sessionid={self.trial['sessions'][person % 2]}\r\n"
        for page in itertools.islice(itertools.cycle(PAGES), person, None):
            await asyncio.sleep(random.uniform(1, 5))
            start = time.monotonic()
            await call(self.port, "GET", f"/trials/{self.trial['id']}/{page}", cookie)
            self.times[f"Page `/{page}`"].append(time.monotonic() - start)

    async def record_runs(self, seconds: int) -> float:
        """Returns the uploads' p99, in seconds."""
        start = datetime.now(UTC)
        for agent in self.agents:
            agent.prepare(f"a{agent.number}", start, seconds // EVERY, EVERY)
        took = await self.as_fast_as_possible(agent.open for agent in self.agents)
        print(f"All runs opened in {took:.0f} s")
        size = self.size()
        people = asyncio.gather(*map(self.browse, range(PEOPLE)))
        await asyncio.gather(*map(self.record, self.agents))
        assert not people.done(), people.result()
        people.cancel()
        await asyncio.wait([people])
        people.exception()
        print("| Request | Count | Median ms | p99 ms | Slowest ms |\n| --- |" + " ---: |" * 4)
        for name, own in sorted(self.times.items(), reverse=True):
            shown = " | ".join(f"{1000 * one:.0f}" for one in np.percentile(own, (50, 99, 100)))
            print(f"| {name} | {len(own):,} | {shown} |")
        node_hours = len(self.agents) * seconds / 3600
        print(f"The database grew by {(self.size() - size) / 1e6 / node_hours:.1f} MB a node-hour")
        return float(np.percentile(self.times["Upload"], 99))

    async def close_runs(self) -> None:
        took = await self.as_fast_as_possible(agent.close for agent in self.agents)
        print(f"All runs closed in {took:.0f} s, and judged {await self.settle():.0f} s later")
        token = f"Authorization: Bearer {self.trial['token']}\r\n"
        verdict = await call(self.port, "GET", f"/api/v1/trials/{self.trial['id']}/verdict/", token)
        assert json.loads(verdict)["verdict"] == "pass", json.loads(verdict)["sentence"]

    async def ceiling(self, every: int) -> None:
        agents, start = self.agents[:50], datetime.now(UTC)
        for agent in agents:
            agent.prepare(f"c{every}-{agent.number}", start, 100, every)
        await self.as_fast_as_possible(agent.open for agent in agents)
        reports = [agent.report for agent in agents] * 100
        rate = len(reports) / await self.as_fast_as_possible(reports)
        print(f"Ceiling at {every} s: {rate:.0f} reports, {rate * every * CARDS:,.0f} samples/s")

    def size(self) -> int:
        return self.stack.sql("SELECT pg_database_size('rackproof')")[0][0]


async def measure(stack: Stack, count: int, seconds: int, *, uploads_only: bool) -> float:
    load = Load(stack, count)
    stack.start(*PORTAL)
    code = load.trial["code"]
    took = await load.as_fast_as_possible(lambda a=a: a.enrol(code) for a in load.agents)
    print(f"{count:,} agents enrolled in {took:.0f} s")
    p99 = await load.record_runs(seconds)
    if uploads_only:
        return p99
    await load.close_runs()
    # The ceiling is that of the upload path alone.
    for name in PORTAL[1:]:
        stack.kill(name)
    for every in (EVERY, 60):
        await load.ceiling(every)
    return p99


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument(
        "--uploads-only", action="store_true", help="leave out closing, the verdict and the ceiling"
    )
    options = parser.parse_args()
    with Stack() as stack:
        load = measure(stack, options.agents, options.seconds, uploads_only=options.uploads_only)
        return int(asyncio.run(load) >= 0.5)


if __name__ == "__main__":
    sys.exit(main())
