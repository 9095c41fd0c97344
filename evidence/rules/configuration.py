"""What kind of machine a node is, in terms that hold for another of the same kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evidence.observations import plain
from evidence.rules.timelines import RunSeries
from evidence.units import unit_of

TRAITS = {
    "gpu.model": "GPU model",
    "gpu.memory_total": "GPU memory",
    "gpu.vbios": "GPU firmware",
    "cpu.model": "CPU",
    "cpu.sockets": "CPU sockets",
    "cpu.count": "Logical CPUs",
    "memory.total": "RAM",
    "disk.size": "Disks",
    "nic.speed": "NICs",
    "ib.rate": "InfiniBand",
    "topology.path": "Topology",
    "host.tenancy": "Tenancy",
    "driver.version": "Driver",
    "bios.version": "BIOS",
}
#: For these it matters how many there are of each.
_COUNTED = ("gpu.model", "disk.size", "nic.speed", "ib.rate", "topology.path")
ABSENT = "not reported"


def configuration_of(run: RunSeries) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for metric, name in TRAITS.items():
        parts: dict[str, dict[object, str]] = defaultdict(dict)
        for one in (one for one in run.of(metric) if one.snapshot != "after"):
            if one.node and len(known := one.readings[one.readings.known]):
                parts[one.node][one.identity] = _words(known.values[0], known.unit(0))
        for node, own in parts.items():
            counts = sorted(Counter(own.values()).items())
            texts = (f"{count} × {text}" if metric in _COUNTED else text for text, count in counts)
            found[node][name] = ", ".join(texts)[:1000]
    return dict(found)


def _words(value: object, unit: str | None) -> str:
    shown = plain(value)
    if isinstance(shown, int | float) and unit_of(unit).dimension == "data":
        # What the firmware keeps for itself differs a little between like machines.
        return f"{float(f'{shown * float(unit_of(unit).factor) / 2**30:.2g}'):g} GiB"
    return f"{shown} {unit}" if unit else str(shown)


def unlike(
    tested: Mapping[str, str], seen: Sequence[Mapping[str, str]]
) -> Iterator[tuple[str, str, str]]:
    """Each trait in which a node, as its runs last showed it, is not as was tested."""
    for name, wanted in tested.items():
        found = next((one[name] for one in reversed(seen) if name in one), ABSENT)
        if found != wanted:
            yield name, wanted, found
