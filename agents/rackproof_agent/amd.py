"""AMD cards through `amd-smi`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rackproof_agent import kfd, tools
from rackproof_agent.cards import Card, Cards
from rackproof_agent.messages import AgentError
from rackproof_agent.tables import Fact, Value

#: Each column, and where the versions of `amd-smi metric` print it.
_COLUMNS = {
    "gpu.temperature{sensor=junction} (degC)": ("temperature/hotspot",),
    "gpu.memory_temperature (degC)": ("temperature/mem",),
    "gpu.sm_clock (MHz)": ("clock/gfx_0/clk", "clock/gfx/cur_clk"),
    "gpu.memory_clock (MHz)": ("clock/mem_0/clk", "clock/mem/cur_clk"),
    "gpu.power (W)": ("power/socket_power", "power/average_socket_power"),
    "gpu.power_limit (W)": ("limit/socket_power", "limit/ppt0/socket_power_limit"),
    "gpu.utilization (%)": ("usage/gfx_activity",),
    # amd-smi prints MB and divides by 1024 twice.
    "gpu.memory_used (MiB)": ("mem_usage/used_vram",),
    "pcie.width": ("pcie/width",),
}
_GENERATIONS = {2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5, 64: 6}
_DOCUMENT = re.compile(r"^[\[{]", re.MULTILINE)
_METRIC = "amd-smi metric --usage --mem-usage --power --clock --temperature --pcie --json"


class AmdCards(Cards):
    vendor = "AMD"
    columns = (*_COLUMNS, "pcie.generation", "gpu.throttled")

    def __init__(self) -> None:
        listed = _records("amd-smi list -e --json") or _records("amd-smi list --json")
        super().__init__(
            "" if listed else tools.ask("amd-smi list").failure or "amd-smi lists none"
        )
        self._static = _records("amd-smi static --json") if listed else {}
        nodes = kfd.nodes_by_bus_id()
        self._nodes = {n: nodes.get(str(one.get("bdf")).lower()) for n, one in listed.items()}
        self._in_hip_order = _hip_order(listed, self._nodes)
        for number, one in listed.items():
            model = _at(self._static.get(number), "asic/market_name")
            self.all.append(Card(number, _at(one, "uuid"), _at(one, "bdf"), model))

    def sample(self) -> list[list[Value]]:
        records = _records(_METRIC, timeout=20)
        if records:
            self.lost |= {card.number for card in self.all} - records.keys()
        return [self._row(card.number, records.get(card.number)) for card in self.all]

    def _row(self, number: int, record: dict[str, Any] | None) -> list[Value]:
        if record is None:
            return [None] * len(self.columns)
        record = {"limit": self._static.get(number, {}).get("limit"), **record}
        numbers = ((_number(_at(record, path)) for path in paths) for paths in _COLUMNS.values())
        throttled = {"THROTTLED": True, "UNTHROTTLED": False}
        return [
            *(next((one for one in found if one is not None), None) for found in numbers),
            _GENERATIONS.get(_number(_at(record, "pcie/speed")) or 0),
            throttled.get(str(_at(record, "power/throttle_status"))),
        ]

    def facts(self) -> list[Fact]:
        """The rest is in amd-smi's own output, which is kept beside this."""
        states = _records("amd-smi xgmi --link-status --json")
        blocks = _records("amd-smi metric --ecc-blocks --json")
        # The partitions of one card share its bus and its links.
        peers = len({(card.bus_id or "").rpartition(".")[0] for card in self.all}) - 1
        facts = []
        for card in self.all:
            facts.append(Fact("gpu.uuid", card.uuid, labels=card.labels))
            for link, is_up in _links(_at(states.get(card.number), "link_status"), peers):
                facts.append(Fact("xgmi.active", is_up, labels={**card.labels, "link": link}))
            for kind in ("correctable", "uncorrectable"):
                count = _number(_at(blocks.get(card.number), f"ecc_blocks/XGMI_WAFL/{kind}_count"))
                facts.append(Fact("xgmi.errors", count, labels={**card.labels, "kind": kind}))
        return facts

    def versions(self) -> dict[str, str]:
        first = next(iter(self._static.values()), None)
        driver = _at(first, "driver/version") or _at(first, "driver/driver_version")
        return {"driver": str(driver)} if driver else {}

    def processes(self, card: Card) -> int | None:
        """amd-smi may leave out other users' processes, so only the driver can tell of none."""
        record = _records(f"amd-smi process --gpu {card.number} --json").get(card.number)
        listed = _at(record, "process_list")
        entries = listed if isinstance(listed, list) else []
        seen = sum(isinstance(_at(entry, "process_info"), dict) for entry in entries)
        held = kfd.processes(self._nodes[card.number])
        return (seen or None) if held is None else max(seen, held)

    def only(self, card: Card) -> dict[str, str]:
        if not self._in_hip_order:
            raise AgentError(
                "Neither amd-smi nor /sys/class/kfd tells how HIP numbers the cards, so a load "
                "cannot be put on one of them. Install ROCm 6.4 or later."
            )
        return {"HIP_VISIBLE_DEVICES": str(self._in_hip_order.index(card.number))}

    def visible(self, environment: Mapping[str, str]) -> list[str] | None:
        hip = environment.get("HIP_VISIBLE_DEVICES", environment.get("CUDA_VISIBLE_DEVICES"))
        lists = [one for one in (environment.get("ROCR_VISIBLE_DEVICES"), hip) if one is not None]
        if not (numbers := self._in_hip_order):
            return None
        for chosen in lists:  # HIP's list picks from what ROCr's has left
            if not re.fullmatch(r"\d+(,\d+)*", chosen):
                return None
            numbers = [numbers[int(n)] for n in chosen.split(",") if int(n) < len(numbers)]
        names = {card.number: card.uuid or str(card.number) for card in self.all}
        return [names[number] for number in dict.fromkeys(numbers)] if lists else None


def _hip_order(
    listed: Mapping[int, dict[str, Any]], nodes: Mapping[int, kfd.TopologyNode | None]
) -> list[int]:
    """amd-smi's numbers in HIP's order, which is another. Empty if it is not known."""
    by_hip = {number: one.get("hip_id") for number, one in listed.items()}  # from ROCm 6.4
    by_driver = {number: node.number if node else None for number, node in nodes.items()}
    for places in (by_hip, by_driver):
        known = {place: number for number, place in places.items() if isinstance(place, int)}
        if len(known) == len(listed):
            return [known[place] for place in sorted(known)]
    return list(listed) if len(listed) == 1 else []


def _links(printed: Any, peers: int) -> Iterator[tuple[int | None, bool | None]]:
    """amd-smi lists a card's ports or, in later versions, its peers and itself."""
    if not isinstance(printed, list) or not printed:
        yield None, None
        return
    states = printed[: peers + 1] if "SELF" in printed else printed
    has_spare_ports = sum(state in ("U", "D") for state in states) >= peers
    for link, state in enumerate(map(str, states)):
        if state == "SELF" or (state == "X" and has_spare_ports):
            continue
        letters = set(state.split("/"))
        yield link, letters == {"U"} if letters <= {"U", "D", "X"} else None


def _records(command: str, timeout: float = 60) -> dict[int, dict[str, Any]]:
    """Warnings may come first, and so does a document on the CPUs where amd_hsmp is loaded."""
    text = tools.ask(command, timeout).output.decode(errors="replace")
    records: dict[int, dict[str, Any]] = {}
    end = 0
    while start := _DOCUMENT.search(text, end):
        try:
            document, end = json.JSONDecoder().raw_decode(text, start.start())
        except ValueError:
            end = start.end()
        else:
            records.update((one["gpu"], one) for one in _of_gpus(document))
    return records


def _of_gpus(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and isinstance(node.get("gpu"), int):
        yield node
    elif isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _of_gpus(child)


def _at(node: Any, path: str) -> Any:
    for key in path.split("/"):
        node = node.get(key) if isinstance(node, dict) else None
    node = node["value"] if isinstance(node, dict) and "value" in node else node
    return None if node == "N/A" else node


def _number(printed: Any) -> float | None:
    number = re.match(r"\d+(\.\d+)?(?= |$)", str(printed))
    return float(number[0]) if number else None
