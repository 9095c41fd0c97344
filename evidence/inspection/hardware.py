"""Groups nodes of like hardware, and says what most of each group have."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any, TypeVar

from evidence.formats.hardware.ipmi_sensors import POWER_SUPPLY
from evidence.inspection.stages import INVENTORY, NODE_PAIRS
from evidence.inspection.survey import COLLECTIVE, Survey
from evidence.metrics.spellings import label_key, same_label
from evidence.plan import profiles
from evidence.plan.tranches import FEWEST_PEERS

T = TypeVar("T", bound=Hashable)

UNKNOWN = "Unknown hardware"
#: Smaller messages time the start of an exchange, which scatters widely on healthy servers.
_SMALLEST_COMPARED_BYTES = 2**27
_HARDWARE_DIAGNOSTICS = (
    *("memory", "pcie", "diagnostic", "memory_bandwidth", "sm_stress", "targeted_stress"),
    *("targeted_power", "memtest", "pulse_test"),
)
#: PCI classes, with their names for people.
_DEVICE_KINDS = {
    "Infiniband controller": "InfiniBand adapters",
    "Ethernet controller": "Ethernet adapters",
    "Non-Volatile memory controller": "NVMe disks",
    "Bridge": "bridge chips (such as NVSwitches)",
}


@dataclass(frozen=True, eq=False)
class Hardware:
    model: str
    cards: int
    surveys: Mapping[str, Survey]
    #: The server's own model, where that alone sets it apart.
    chassis: str = ""

    @property
    def name(self) -> str:
        cards = f"{self.cards} × {self.model or 'GPU'}" if self.cards else self.model
        return " in ".join(filter(None, (cards, self.chassis))) or UNKNOWN

    @cached_property
    def profile(self) -> dict[str, Any]:
        return _profile_of(self.model)

    @property
    def is_amd(self) -> bool:
        return bool(re.search("AMD|Instinct", self.model))

    @property
    def is_whole_board(self) -> bool:
        """Its profile's links and marks are for so many cards."""
        return self.cards == int(self.profile.get("gpus_per_node", -1))

    @property
    def has_inventory(self) -> bool:
        return any(one.card_counts[INVENTORY] for one in self.surveys.values())

    @property
    def has_nvlinks(self) -> bool:
        return "true" in self._usual(lambda one: one.values("nvlink.active"), "nvlink.active")

    @property
    def uses_all_nvlinks(self) -> bool:
        return self._usual(lambda one: one.values("nvlink.active"), "nvlink.active") == ["true"]

    @property
    def has_load_telemetry(self) -> bool:
        needed = {"pcie.generation", "gpu.utilization"}
        return any(
            needed <= one.reported.get(INVENTORY, {}).keys() for one in self.surveys.values()
        )

    def names_cards(self, metric: str) -> bool:
        return any(metric in one.by_card for one in self.surveys.values())

    @cached_property
    def card_numbers(self) -> dict[str, str]:
        """The usual cards' numbers, by their addresses."""
        usual = self._usual(lambda one: ((card.bus_id, card.index) for card in one.cards))
        return {address: number for address, number in usual if address and number}

    def lost_cards(self, node: str) -> list[str]:
        """The addresses at which its peers have a card and it has none."""
        own = {card.bus_id for card in self.surveys[node].cards}
        lost = [address for address in self.card_numbers if address not in own]
        return lost if 2 * len(lost) <= len(self.card_numbers) else []

    @cached_property
    def path(self) -> str:
        """The direct link that joins nearly every two cards, if one does."""
        noted = (n for one in self.surveys.values() for n in one.noted.get("topology.path", ()))
        paths = Counter(
            str(n.value) for n in noted if n.place.src and n.place.dst not in (None, n.place.src)
        )
        path, count = next(iter(paths.most_common(1)), ("", 0))
        return path if re.fullmatch(r"NV\d+|XGMI", path) and count > 0.7 * paths.total() else ""

    @cached_property
    def ports(self) -> dict[str, list[str]]:
        """The adapters that are in use, by the number of their port."""
        ports = defaultdict(list)
        for device, port in self._usual(lambda one: _active_ports(one, None), "ib.state"):
            ports[port].append(device)
        return ports

    @cached_property
    def owed_ports(self) -> int:
        """The profile's count of InfiniBand ports, where the servers are plainly cabled for it."""
        count = int(self.profile["ports"]["count"]) if self.is_whole_board else 0
        cabled = (_active_ports(one, "InfiniBand") for one in self.surveys.values())
        return count if max(map(len, cabled)) >= count * 7 / 8 else 0

    @cached_property
    def owed_rates(self) -> list[str]:
        """The profile's rates of those ports, where most run at one."""
        rates = self.profile["ports"]["rates"] if self.owed_ports else []
        for one in self.surveys.values():
            noted = one.noted.get("ib.rate", ())
            fast = {n.labels for n in noted if any(same_label(f"{n.value} Gb/s", r) for r in rates)}
            if len(fast) >= self.owed_ports * 7 / 8:
                return list(rates)
        return []

    @property
    def interfaces(self) -> list[str]:
        def linked(survey: Survey) -> Iterator[str]:
            noted = survey.noted.get("nic.link_up", ())
            return (one.labels[0] for one in noted if one.labels[0] and one.value == "true")

        return self._usual(linked, "nic.link_up")

    @cached_property
    def card_addresses(self) -> list[str]:
        return sorted(self._usual(lambda one: one.on_the_bus, "pci.class"))

    @property
    def device_addresses(self) -> list[str]:
        """Of adapters and disks."""

        def addresses(survey: Survey) -> Iterator[str]:
            for one in survey.noted.get("pci.class", ()):
                if one.value in _DEVICE_KINDS and one.place.card and one.place.card.bus_id:
                    yield one.place.card.bus_id

        return self._usual(addresses, "pci.class")

    @cached_property
    def narrow_addresses(self) -> list[str]:
        """Of the devices that start with fewer lanes than they could use, on more than a few."""
        counts = Counter(
            address
            for survey in self.surveys.values()
            for address in {
                one.place.card.bus_id or ""
                for one in survey.noted.get("kernel.pcie_limited", ())
                if one.place.card and one.labels == ("true",)
            }
        )
        return sorted(one for one, count in counts.items() if 3 * count > len(self.surveys))

    @property
    def device_kinds(self) -> dict[str, str]:
        usual = self._usual(lambda one: one.values("pci.class"), "pci.class")
        return {kind: words for kind, words in _DEVICE_KINDS.items() if kind in usual}

    @property
    def collectives(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each collective at its largest size, with the nodes that ran that on as many cards."""
        ran: dict[tuple[str, int, int], dict[str, None]] = defaultdict(dict)
        largest: dict[tuple[str, str], tuple[str, int, int]] = {}
        for node, survey in self.surveys.items():
            ranks = max(_ranks(survey), default=0)
            for one in (n for n in survey.noted.get("nccl.busbw", ()) if n.stage == COLLECTIVE):
                collective, size = one.labels[0] or "", _whole(one.labels[1])
                if size >= _SMALLEST_COMPARED_BYTES and re.fullmatch(r"\w*", collective):
                    key = collective, size, ranks
                    ran[key][node] = None
                    largest[node, collective] = max(key, largest.get((node, collective), key))
        for key in sorted(set(largest.values())):
            name, size, _ = key
            yield name, f"{size // 2**30} GiB" if size % 2**30 == 0 else f"{size} B", list(ran[key])

    @cached_property
    def size_in_pairs(self) -> int:
        """The largest message that most pairs of nodes exchanged. 0 if it is too small."""

        def sizes(survey: Survey) -> Iterator[int]:
            noted = survey.noted.get("nccl.busbw", ())
            return (_whole(one.labels[1]) for one in noted if one.stage == NODE_PAIRS)

        largest = max(self._usual(sizes, "nccl.busbw"), default=0)
        return largest if largest >= _SMALLEST_COMPARED_BYTES else 0

    @cached_property
    def diagnostics(self) -> list[str]:
        """DCGM's tests of the hardware that were not skipped. Releases name its others apart."""

        def ran(survey: Survey) -> Iterator[object]:
            noted = survey.noted.get("diag.status", ())
            return (label_key(one.labels[0] or "") for one in noted if one.value != "skip")

        usual = self._usual(ran, "diag.status")
        return [test for test in _HARDWARE_DIAGNOSTICS if test in usual]

    @property
    def burnt_long_enough(self) -> list[str]:
        return [node for node, survey in self.surveys.items() if not survey.has_brief_burn]

    @property
    def burnt_in_one_run(self) -> list[str]:
        """Each run is judged by itself, and a plan may well have a long burn and a short one."""
        return [node for node, survey in self.surveys.items() if len(survey.burn_runs) == 1]

    @property
    def usual_burn_degrees(self) -> int:
        """The median card's temperature in the burn. 0 if too few cards show one."""
        degrees = [one for survey in self.surveys.values() for one in survey.burn_degrees]
        return round(median(degrees)) if len(degrees) >= FEWEST_PEERS else 0

    @cached_property
    def fans(self) -> list[str]:
        """Those that spin on most servers. A spare power supply may stop its own."""
        usual = self._usual(lambda one: one.spinning_fans, "sensor.status")
        return [name for name in usual if not POWER_SUPPLY.search(name)]

    def ran_all_reduce(self, *, is_named: bool) -> list[str]:
        """The nodes that ran it on all their cards. Older releases do not name the collective."""
        return [
            node
            for node, survey in self.surveys.items()
            if _ranks(survey) == {self.cards}
            if is_named or survey.unnamed_are_all_reduce == {True}
        ]

    def format_for(self, metric: str) -> str:
        """The one tool to go by, where tools spell a fact differently. Else empty."""
        formats: Counter[str] = Counter()
        disagreeing = 0
        for survey in self.surveys.values():
            told = defaultdict(set)
            for one in survey.noted.get(metric, ()):
                told[one.format].add(one.value)
            formats.update(told.keys())
            disagreeing += len({frozenset(values) for values in told.values()}) > 1
        return formats.most_common(1)[0][0] if 2 * disagreeing > len(self.surveys) else ""

    def _usual(self, found: Callable[[Survey], Iterable[T]], metric: str = "") -> list[T]:
        """What at least half have, of the nodes that report the metric."""
        surveys = [one for one in self.surveys.values() if not metric or metric in one.noted]
        counts = Counter(item for one in surveys for item in dict.fromkeys(found(one)))
        return [item for item, count in counts.items() if 2 * count >= len(surveys)]


def _active_ports(survey: Survey, link_layer: str | None) -> dict[tuple[str, str], None]:
    return {
        (device, port): None
        for one in survey.noted.get("ib.state", ())
        for device, port, layer in [one.labels]
        if device and port and one.value == "Active" and link_layer in (None, layer)
    }


def _whole(cell: object) -> int:
    """0 for anything else, which a table may hold."""
    return int(str(cell)) if str(cell).isdecimal() else 0


def _ranks(survey: Survey) -> set[int]:
    noted = survey.noted.get("nccl.ranks", ())
    return {_whole(one.value) for one in noted if one.stage == COLLECTIVE}


def like_hardware(surveys: Mapping[str, Survey]) -> list[Hardware]:
    """The largest group first. A node that has lost a card stays with its peers."""
    by_model: dict[str, dict[str, Survey]] = defaultdict(dict)
    for node, survey in surveys.items():
        by_model[_model_of(survey)][node] = survey
    if "" in by_model and len(by_model) == 2:
        unnamed = by_model.pop("")
        next(iter(by_model.values())).update(unnamed)
    groups = [
        group
        for model, own in by_model.items()
        for sized in _by_size(model, own)
        for group in _by_chassis(sized)
    ]
    return sorted(groups, key=lambda group: -len(group.surveys))


def _model_of(survey: Survey) -> str:
    device_ids = survey.values("gpu.device_id")
    names = [str(name) for name in survey.values("gpu.model") or survey.card_names]
    for profile in profiles.hardware().values():
        if profile["card"]["metric"] == "gpu.device_id" and profile["card"]["equals"] in device_ids:
            return str(profile["title"])
    for name, _ in Counter(names).most_common():
        # Each release of ROCm spells the model differently.
        if instinct := re.search(r"\bMI ?(\d{2,3}[AX]?)\b", name):
            return f"AMD Instinct MI{instinct[1]}"
        return re.sub(r"^(?=[AHLB]\d{1,3}\b)", "NVIDIA ", name)
    return ""


def _profile_of(model: str) -> dict[str, Any]:
    known = profiles.hardware().values()
    return next((one for one in known if model in (one["card"]["equals"], one["title"])), {})


def _by_size(model: str, surveys: dict[str, Survey]) -> Iterator[Hardware]:
    """Half as many cards or fewer is another build, if a good part of the nodes are like that."""
    sizes = {
        node: one.card_counts[INVENTORY] or max(one.card_counts.values(), default=0)
        for node, one in surveys.items()
    }
    counts, board = Counter(sizes.values()), int(_profile_of(model).get("gpus_per_node", 0))
    largest = max(counts)
    builds = [board if board / 2 < largest < board else largest]
    for size in sorted(counts, reverse=True):
        if 0 < 2 * size <= builds[-1] and counts[size] >= max(2, len(sizes) / 4):
            builds.append(size)
    groups: dict[int, dict[str, Survey]] = defaultdict(dict)
    for node, size in sizes.items():
        groups[min(one for one in builds if one >= (size or builds[0]))][node] = surveys[node]
    return (Hardware(model, size, own) for size, own in groups.items())


def _by_chassis(hardware: Hardware) -> list[Hardware]:
    """One server of another model is odd. Several are another build."""
    models = {
        node: str(next(iter(one.values("system.model")), ""))
        for node, one in hardware.surveys.items()
    }
    builds = [name for name, count in Counter(models.values()).most_common() if name and count > 1]
    if len(builds) < 2:
        return [hardware]
    groups: dict[str, dict[str, Survey]] = defaultdict(dict)
    for node, model in models.items():
        groups[model if model in builds else builds[0]][node] = hardware.surveys[node]
    return [Hardware(hardware.model, hardware.cards, own, name) for name, own in groups.items()]
