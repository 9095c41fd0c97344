"""Within a recorded command: starts a tool for each card, or a rank for each card of the run.

A plan says what to run, and these know how, so that one signed plan serves any launcher.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from rackproof_agent import tools
from rackproof_agent.cards import Card, Cards
from rackproof_agent.messages import AgentError

#: The recorder gives its command the run's nodes, and the way to the others.
NODES, VIA = "RACKPROOF_NODES", "RACKPROOF_VIA"
MPI = "RACKPROOF_MPI"
_SRUN = (
    "srun --mpi=pmix --overlap --cpu-bind=none --nodelist={nodes} --ntasks={ranks} "
    "--ntasks-per-node={cards}"
)
#: Ranks are not bound, since NCCL moves each to its own card's cores.
_MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none -np {ranks} --host {slots}"


def require_cards(cards: Cards) -> list[Card]:
    if not cards.all:
        raise AgentError(f"No GPU is found: {cards.absent}.")
    return cards.all


def captured(command: Sequence[str], environment: Mapping[str, str]) -> tuple[bytes, int]:
    """Its output with its errors, which belong to the same card or port, and its exit status."""
    ended = subprocess.run(
        command,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return ended.stdout, ended.returncode


def show(command: Sequence[str], output: bytes) -> None:
    sys.stdout.buffer.write(f"$ {shlex.join(command)}\n".encode() + output.rstrip(b"\n") + b"\n")
    sys.stdout.flush()


def each_card(cards: Cards, command: Sequence[str], *, together: bool) -> int:
    """Every card is device 0 to its tool, so the line above each output names the card."""
    chosen, statuses = require_cards(cards), []
    with ThreadPoolExecutor(len(chosen) if together else 1) as pool:
        results = pool.map(lambda card: captured(command, cards.only(card)), chosen)
        for card, (output, status) in zip(chosen, results):
            show([f"RACKPROOF_GPU={card.uuid or card.number}", *command], output)
            statuses.append(status)
    return int(any(statuses))


def each_rank(cards: Cards, command: Sequence[str]) -> int:
    """Without MPI between them, the ranks would each run a collective of one."""
    count = len(require_cards(cards))
    nodes = os.environ.get(NODES, "localhost").split(",")
    hosts = nodes if len(nodes) > 1 else ["localhost"]
    values = {
        "{nodes}": ",".join(nodes),
        "{slots}": ",".join(f"{host}:{count}" for host in hosts),
        "{ranks}": str(count * len(nodes)),
        "{cards}": str(count),
    }
    exported = "".join(f" -x {name}" for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ)
    launcher = os.environ.get(MPI) or (_SRUN if _has_slurm_with_pmix() else _MPIRUN + exported)
    for name, value in values.items():
        launcher = launcher.replace(name, value)
    program, *options = shlex.split(launcher)
    if not (path := tools.find(program)):
        raise AgentError(f"{program} is not installed. Install Open MPI, or set {MPI}.")
    os.execv(path, [program, *options, *command])


def _has_slurm_with_pmix() -> bool:
    if not os.environ.get("SLURM_JOB_ID"):
        return False
    # Before Slurm 22.05, the list went to standard error.
    listed = tools.ask("srun --mpi=list")
    return b"pmix" in listed.output + listed.errors
