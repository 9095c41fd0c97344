"""Within a recorded command: runs a perftest program through each card's own RDMA port."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rackproof_agent import companions, each, hostlist, rdma, tools
from rackproof_agent.cards import Card, Cards
from rackproof_agent.files import read_line, system_root
from rackproof_agent.messages import AgentError

_FIRST_TCP_PORT = 18515
_SENDER, _RECEIVER = "RACKPROOF_SRC", "RACKPROOF_DST"
_READY = b"rackproof-agent is listening\n"
_LISTEN_SECONDS, _START_SECONDS = 120, 600


class Rail(NamedTuple):
    card: Card
    port: rdma.Port

    def arguments(self, far_card: Card) -> list[str]:
        """The server's card picks the TCP port on which the two ends meet."""
        return ["-d", self.port.device, "-i", self.port.number, "-p", _tcp_port(far_card)]


def _tcp_port(card: Card) -> str:
    return str(_FIRST_TCP_PORT + card.number)


def rails_of(cards: Cards, link_layer: str, count: int | None) -> list[Rail]:
    """A card's port is the nearest on the bus, even if it is down: its test must then fail."""
    ports = [port for port in rdma.ports() if port.link_layer == link_layer]
    if not ports:
        raise AgentError(f"This node has no RDMA port of the link layer {link_layer}.")
    possible = (Rail(card, port) for card in each.require_cards(cards) for port in ports)
    rails: list[Rail] = []
    for rail in sorted(possible, key=_distance):
        if all(rail.card != taken.card and rail.port != taken.port for taken in rails):
            rails.append(rail)
    return sorted(rails[:count], key=lambda rail: rail.card.number)


def _distance(rail: Rail) -> tuple[Any, ...]:
    address = (rail.card.bus_id or "").lower()[-len("0000:00:00.0") :]
    ends = [
        (system_root() / "sys/bus/pci/devices" / address).resolve(),
        rail.port.adapter.resolve(),
    ]
    shared_bridges = len(Path(os.path.commonpath(ends)).parts)
    numa_nodes = {read_line(end / "numa_node") for end in ends}
    is_down = "ACTIVE" not in (read_line(rail.port.folder / "state") or "")
    gbits = re.match(r"\d*", read_line(rail.port.folder / "rate") or "")
    return -shared_bridges, len(numa_nodes), is_down, -int((gbits and gbits[0]) or 0)


def _on(node: str, arguments: Sequence[str]) -> list[str]:
    ends = (f"{name}={os.environ.get(name, '')}" for name in (_SENDER, _RECEIVER, each.VIA))
    command = ["env", *ends, *companions.agent_elsewhere(), *arguments]
    return companions.on_node(os.environ.get(each.VIA) or "ssh", node, command)


def move_to_the_sender(node: str) -> None:
    """Slurm may start a pair's job on its receiver, which would then be tested against itself."""
    sender, receiver = os.environ.get(_SENDER), os.environ.get(_RECEIVER)
    if sender and receiver and hostlist.find(node, [sender, receiver]) == receiver:
        command = _on(sender, sys.argv[1:])
        os.execvp(command[0], command)


def each_port(cards: Cards, rails: Sequence[Rail], command: Sequence[str]) -> int:
    """To the same card of a pair's other node, or else to a card across this node."""
    far_node, statuses = os.environ.get(_RECEIVER), []
    if not far_node and len(rails) < 2:
        raise AgentError("Within one node the test needs two ports, and there is one.")
    arguments = ["each-port", "--serve", *sys.argv[2:]]
    serve = _on(far_node, arguments) if far_node else [*companions.this_agent(), *arguments]
    address = companions.address_of(far_node) if far_node else "localhost"
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as servers:
        if not tools.within(_START_SECONDS, lambda: _READY in (servers.stdout or ())):
            servers.terminate()
            raise AgentError(f"The servers on {far_node or 'this node'} did not start.")
        for place, rail in enumerate(rails):
            far = rail if far_node else rails[(place + len(rails) // 2) % len(rails)]
            client = [*command, *rail.arguments(far.card), address]
            output, status = each.captured(client, cards.only(rail.card))
            each.show(client, output)
            statuses.append(status)
    return int(any(statuses))


def serve(cards: Cards, rails: Sequence[Rail], command: Sequence[str]) -> int:
    """A server repeats its client's figures, so only its errors are passed on."""
    servers = {
        _tcp_port(rail.card): subprocess.Popen(
            [*command, *rail.arguments(rail.card)],
            env={**os.environ, **cards.only(rail.card)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        for rail in rails
    }
    try:
        deadline = time.monotonic() + _LISTEN_SECONDS
        # Asking by connecting would take the one connection that a server accepts.
        while time.monotonic() < deadline and any(
            server.poll() is None and not _is_listening(port) for port, server in servers.items()
        ):
            time.sleep(0.05)
        os.write(1, _READY)
        sys.stdin.buffer.read()
    finally:
        for server in servers.values():
            server.kill()
            server.wait()
    return 0


def _is_listening(port: str) -> bool:
    tables = (read_line(system_root() / "proc/net" / name) or "" for name in ("tcp", "tcp6"))
    return any(re.search(rf":{int(port):04X} 0+:0000 0A ", table) for table in tables)
