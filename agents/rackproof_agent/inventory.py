"""What a node consists of, as its own tools print it."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from rackproof_agent import __version__, disks, host_facts, interfaces, rdma, sources, tools
from rackproof_agent.amd import AmdCards
from rackproof_agent.cards import Cards
from rackproof_agent.files import system_root
from rackproof_agent.keeper import Keeper
from rackproof_agent.messages import AgentError
from rackproof_agent.nvidia import NvidiaCards
from rackproof_agent.sources import Answer, Source, even_a_complaint
from rackproof_agent.tables import Fact, long_table
from rackproof_agent.tools import Printed

_DRIVER_SECONDS = 120
#: The tools mostly wait for a device's firmware.
_TOOLS_AT_ONCE = 16
_ABSENT = re.compile(r"\S+ is not installed")


def _event_log(printed: Printed) -> bytes | None:
    """ipmitool says on its standard error that the log is empty."""
    empty = b"SEL has no entries"
    if printed.failure:
        return None
    return printed.output or (empty + b"\n" if empty in printed.errors else None)


def _gpu_tool(file: str, command: str) -> Source:
    return Source(file, command, evidence=even_a_complaint)


_OF_VENDORS = {
    "NVIDIA": (
        _gpu_tool("nvidia-smi-q.txt", "nvidia-smi -q"),
        _gpu_tool("nvidia-smi-topo.txt", "nvidia-smi topo -m"),
        _gpu_tool("nvidia-smi-nvlink.txt", "nvidia-smi nvlink -s"),
        _gpu_tool("nvidia-smi-nvlink-errors.txt", "nvidia-smi nvlink -e"),
        Source("dcgmi-nvlink.txt", "dcgmi nvlink -s"),
        # It fails unless the site has set watches. The agent sets none.
        Source("dcgmi-health.txt", "dcgmi health -c"),
    ),
    "AMD": (
        _gpu_tool("amd-smi-list.json", "amd-smi list --json"),
        _gpu_tool("amd-smi-static.json", "amd-smi static --json"),
        _gpu_tool("amd-smi-metric.json", "amd-smi metric --json"),
        _gpu_tool("amd-smi-topology.json", "amd-smi topology --json"),
    ),
}
_OF_THE_HOST = (
    Source("ipmi-sensors.txt", "ipmitool sdr elist", needs_root=True),
    Source("ipmi-sel.txt", "ipmitool sel elist", True, _event_log, is_headed=True),
    Source("ipmi-sel-info.txt", "ipmitool sel info", needs_root=True, is_headed=True),
    Source("bmc.txt", "ipmitool mc info", needs_root=True),
    Source("dmidecode.txt", "dmidecode", needs_root=True),
    Source("lscpu.txt", "lscpu"),
    # Without root it leaves out each device's link.
    Source("lspci.txt", "lspci -D -vv", needs_root=True),
    Source("lsblk.txt", "lsblk -b -o NAME,TYPE,SIZE,MODEL,SERIAL,ROTA,MOUNTPOINT"),
    Source("mounts.txt", "findmnt --raw -o TARGET,SOURCE,FSTYPE,OPTIONS"),
)
_VERSION_FLAGS = {
    **dict.fromkeys(("ipmitool", "ip", "rdma", "ibstat", "iblinkinfo", "perfquery"), "-V"),
    **{"amd-smi": "version", "nvme": "version", "lldpctl": "-v"},
}
_WITHOUT_VERSION = ("ibstatus", "ibv_devinfo")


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
    found = [
        source
        for vendor, listed in _OF_VENDORS.items()
        for source in listed
        if vendor == cards.vendor or tools.find(source.tool)
    ]
    found += [*_OF_THE_HOST, *rdma.sources(), *interfaces.sources(), *disks.sources()]
    if (job := os.environ.get("SLURM_JOB_ID", "")).isdecimal():
        found.append(Source("slurm-job.txt", f"scontrol -d show job {job}"))
    return found


def ask_all(cards: Cards) -> dict[Source, Answer]:
    asked = sources_for(cards)
    with ThreadPoolExecutor(_TOOLS_AT_ONCE) as pool:
        return dict(zip(asked, pool.map(sources.ask, asked)))


def collect(keeper: Keeper, cards: Cards, folder: str = "") -> None:
    """`folder` is `before/` or `after/` for a snapshot."""
    answers = ask_all(cards)
    kept: dict[str, bytes] = {}
    for source, (content, failure) in answers.items():
        if failure:
            keeper.unread[source.command] = failure
        if content and content.strip():
            kept[source.file] = content
            keeper.put(folder + source.file, content)
    if cards.absent:
        keeper.unread["GPUs"] = cards.absent
    # Outside a snapshot, a fact that is told twice could be counted twice.
    if cards.all and (folder or "nvidia-smi-q.txt" not in kept):
        if facts := tools.within(_DRIVER_SECONDS, cards.facts):
            keeper.put(f"{folder}gpus.csv", long_table(facts))
        else:
            keeper.problem("The GPU driver stopped answering.")
    facts = list(host_facts.host_facts(with_dmi="dmidecode.txt" not in kept))
    facts += [*disks.facts(), *interfaces.facts()]
    bmc = re.search(rb"Firmware Revision *: *(\S+)", kept.get("bmc.txt", b""))
    facts.append(Fact("bmc.version", bmc[1].decode(errors="replace") if bmc else None))
    if folder != "after/":
        facts.append(Fact("nccl.library_version", host_facts.nccl_version()))
        keeper.put_json(f"{folder}tools.json", _tools([one for one in answers if one.file in kept]))
    keeper.put(f"{folder}host.csv", long_table(facts))
    if facts := [*rdma.error_counters(answers), *interfaces.error_counters()]:
        keeper.put(f"{folder}ports.csv", long_table(facts))
    if facts := list(sources.blanks(answers)):
        keeper.put(f"{folder}unanswered.csv", long_table(facts))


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
    return {
        "commands": {source.file: source.command for source in used},
        "versions": {**versions, **_versions(source.tool for source in used)},
        "system_root": str(system_root()),
    }


def _versions(names: Iterable[str]) -> dict[str, str]:
    def version(tool: str) -> str:
        printed = tools.ask(f"{tool} {_VERSION_FLAGS.get(tool, '--version')}", 20)
        return " ".join((printed.output or printed.errors).decode(errors="replace").split())[:300]

    asked = [tool for tool in dict.fromkeys(names) if tool not in _WITHOUT_VERSION]
    with ThreadPoolExecutor(_TOOLS_AT_ONCE) as pool:
        return dict(zip(asked, pool.map(version, asked)))
