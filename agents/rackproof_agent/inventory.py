"""What a node consists of, as its own tools print it."""

from __future__ import annotations

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from rackproof_agent import __version__, host_facts, tools
from rackproof_agent.amd import AmdCards
from rackproof_agent.cards import Cards
from rackproof_agent.keeper import Keeper
from rackproof_agent.messages import AgentError
from rackproof_agent.nvidia import NvidiaCards
from rackproof_agent.tables import Fact, long_table

_DRIVER_SECONDS = 120
_ABSENT = re.compile(r"\S+ is not installed")


class Source(NamedTuple):
    file: str
    command: str
    vendor: str = ""
    needs_root: bool = False


SOURCES = (
    Source("nvidia-smi-q.txt", "nvidia-smi -q", "NVIDIA"),
    Source("nvidia-smi-topo.txt", "nvidia-smi topo -m", "NVIDIA"),
    Source("nvidia-smi-nvlink.txt", "nvidia-smi nvlink -s", "NVIDIA"),
    Source("nvidia-smi-nvlink-errors.txt", "nvidia-smi nvlink -e", "NVIDIA"),
    Source("amd-smi-static.json", "amd-smi static --json", "AMD"),
    Source("amd-smi-metric.json", "amd-smi metric --json", "AMD"),
    Source("amd-smi-topology.json", "amd-smi topology --json", "AMD"),
    Source("lscpu.txt", "lscpu"),
    Source("lspci.txt", "lspci -D -vv"),
    Source("lsblk.txt", "lsblk -b -o NAME,TYPE,SIZE,MODEL,SERIAL,ROTA,MOUNTPOINT"),
    Source("mounts.txt", "findmnt --raw -o TARGET,SOURCE,FSTYPE,OPTIONS"),
    Source("ip-link.txt", "ip -details link"),
    Source("ibstat.txt", "ibstat"),
    Source("dmidecode.txt", "dmidecode", needs_root=True),
    Source("ipmi-sensors.txt", "ipmitool sdr elist", needs_root=True),
    Source("bmc.txt", "ipmitool mc info", needs_root=True),
)
_VERSION_FLAGS = {"amd-smi": "version", "ipmitool": "-V", "ip": "-V", "ibstat": "-V"}


def find_cards() -> Cards:
    reasons = []
    for vendor in (NvidiaCards, AmdCards):
        cards = tools.within(_DRIVER_SECONDS, vendor)
        if cards is None:
            raise AgentError(f"The {vendor.vendor} driver gave no answer in {_DRIVER_SECONDS} s.")
        if cards.all:
            return cards
        reasons.append(cards.absent)
    return Cards("; ".join(reasons))


def sources_for(cards: Cards) -> list[Source]:
    """A vendor's tool is asked even if its driver finds no card: it will say why."""
    job = os.environ.get("SLURM_JOB_ID", "")
    allocation = [Source("slurm-job.txt", f"scontrol -d show job {job}")] * job.isdecimal()
    return [
        source
        for source in (*SOURCES, *allocation)
        if source.vendor in ("", cards.vendor) or tools.find(source.command.split()[0])
    ]


def collect(keeper: Keeper, cards: Cards, folder: str = "") -> None:
    """`folder` is `before/` or `after/` for a snapshot."""
    sources = sources_for(cards)
    with ThreadPoolExecutor(4) as pool:
        answers = dict(zip(sources, pool.map(lambda one: tools.ask(one.command), sources)))
    kept: dict[str, bytes] = {}
    for source, (output, failure) in answers.items():
        denied = failure and source.needs_root and os.geteuid() != 0 and "exit code" in failure
        if failure:
            keeper.unread[source.command] = "it needs root" if denied else failure
        # A GPU tool's complaint is evidence. Another's is only the lack of it.
        if output.strip() and (source.vendor or not failure):
            kept[source.file] = output
            keeper.put(folder + source.file, output)
    if cards.absent:
        keeper.unread["GPUs"] = cards.absent
    # Outside a snapshot, a fact that is told twice could be counted twice.
    if cards.all and (folder or "nvidia-smi-q.txt" not in kept):
        if facts := tools.within(_DRIVER_SECONDS, cards.facts):
            keeper.put(f"{folder}gpus.csv", long_table(facts))
        else:
            keeper.problem("The GPU driver stopped answering.")
    facts = list(host_facts.host_facts(with_dmi="dmidecode.txt" not in kept))
    bmc = re.search(rb"Firmware Revision *: *(\S+)", kept.get("bmc.txt", b""))
    facts.append(Fact("bmc.version", bmc[1].decode(errors="replace") if bmc else None))
    if folder != "after/":
        facts.append(Fact("nccl.library_version", host_facts.nccl_version()))
        used = [source for source in sources if source.file in kept]
        keeper.put_json(f"{folder}tools.json", _tools(used))
    keeper.put(f"{folder}host.csv", long_table(facts))


def in_words(unread: dict[str, str]) -> str:
    """One line for each tool, and one for all that are absent."""
    absent = {why.split()[0]: None for why in unread.values() if _ABSENT.fullmatch(why)}
    lines = {
        f"{what if what.split()[0] == 'kernel' else what.split()[0]}: {why}": None
        for what, why in unread.items()
        if not _ABSENT.fullmatch(why)
    }
    listed = [*lines, *[f"not installed: {', '.join(absent)}"] * bool(absent)]
    return "\n  ".join(["Could not be read:", *listed])


def _tools(used: list[Source]) -> dict[str, object]:
    versions = {"rackproof-agent": __version__, "python": platform.python_version()}
    for tool in dict.fromkeys(source.command.split()[0] for source in used):
        printed = tools.ask(f"{tool} {_VERSION_FLAGS.get(tool, '--version')}", 20).output
        versions[tool] = " ".join(printed.decode(errors="replace").split())[:300]
    return {"commands": {source.file: source.command for source in used}, "versions": versions}
