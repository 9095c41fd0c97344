"""An agent's requests for a simulated node of 8 GPUs, prepared beforehand to cost little CPU."""

import asyncio
import json
import random
import sys
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache

from tests.deployment.clients import closing, opening, piece
from tests.portal import ROOT

sys.path.append(str(ROOT / "agents"))

from rackproof_agent.host import HostLoad
from rackproof_agent.nvidia import NvidiaCards

CARDS = 8
#: Each varying column's mean and spread. The others are counters and flags, which stay at 0.
_VARYING = ((68, 1), (74, 1), (1900, 15), (2619, 0), (650, 12), (700, 0), (100, 0), (70_000, 0))
_LIVE = {"temperature": 68, "power": 650.2, "sm_clock": 1905, "utilization": 100}


async def call(port: int, method: str, path: str, headers: str, body: bytes = b"") -> bytes:
    """On a connection of its own, as the agent does it."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n{headers}"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    writer.write(head.encode() + body)
    answer = await reader.read()
    writer.close()
    assert answer.startswith(b"HTTP/1.1 20"), (path, answer[:20], answer[-300:])
    return answer.partition(b"\r\n\r\n")[2]


@cache
def _lines(start: datetime, second: int) -> dict[str, str]:
    time, chance = (start + timedelta(seconds=second)).isoformat(), random.Random(second)
    gpu = host = ""
    if second == 0:
        gpu = f"time,gpu,uuid,{','.join(NvidiaCards.columns)}\n"
        host = f"time,{','.join(HostLoad.columns)}\n"
    for card in range(CARDS):
        values = [f"{chance.gauss(*one):.0f}" for one in _VARYING] + ["16", "5"]
        values += ["0"] * (len(NvidiaCards.columns) - len(values))
        gpu += f"{time},{card},GPU-NODE-0000-4000-8000-{card:012x},{','.join(values)}\n"
    host += f"{time},{','.join(f'{chance.uniform(0, 9):.1f}' for _ in HostLoad.columns)}\n"
    return {"telemetry/gpu-001.csv.gz": gpu, "telemetry/host-001.csv.gz": host}


class SimulatedAgent:
    def __init__(self, port: int, trial: str, number: int) -> None:
        self.port, self.trial, self.number, self.node = port, trial, number, f"n{number}"

    async def enrol(self, code: str) -> None:
        body = json.dumps({"code": code, "node": self.node}).encode()
        token = json.loads(await call(self.port, "POST", "/api/v1/enrol/", "", body))["token"]
        self._headers = f"Authorization: Bearer {token}\r\n"

    def prepare(self, run: str, start: datetime, reports: int, every: int) -> None:
        self._path = f"/api/v1/trials/{self.trial}/runs/{run}/parts/{self.node}/"
        self._files: dict[str, bytes] = {}
        self.reports = list(self._reports(start, reports, every))
        self._opening = opening(run, self.node, start)
        self._closing = closing(self._files, start + timedelta(seconds=reports * every))

    async def open(self) -> None:
        await call(self.port, "PUT", self._path, self._headers, json.dumps(self._opening).encode())

    async def report(self) -> None:
        await call(self.port, "POST", f"{self._path}live/", self._headers, self.reports.pop(0))

    async def close(self) -> None:
        """The portal refuses this unless every byte has arrived."""
        body = json.dumps(self._closing).encode()
        await call(self.port, "POST", f"{self._path}close/", self._headers, body)

    def _reports(self, start: datetime, count: int, every: int) -> Iterator[bytes]:
        packers = {name: zlib.compressobj(wbits=31) for name in _lines(start, 0)}
        for number in range(count):
            grown = {"stdout.log": f"step {number}\n".encode()}
            for name, packer in packers.items():
                grown[name] = b""
                for second in range(number * every, (number + 1) * every):
                    text = _lines(start, second)[name].replace("NODE", f"{self.number:08x}")
                    grown[name] += packer.compress(text.encode()) + packer.flush(zlib.Z_SYNC_FLUSH)
                grown[name] += packer.flush() if number == count - 1 else b""
            pieces = [piece(n, len(self._files.get(n, b"")), own) for n, own in grown.items()]
            self._files = {name: self._files.get(name, b"") + own for name, own in grown.items()}
            cards = [{"gpu": card, **_LIVE} for card in range(CARDS)]
            yield json.dumps({"cards": cards, "pieces": pieces}).encode()
