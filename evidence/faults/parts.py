"""Which part of a node a value belongs to, with its slot and serial."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from evidence.cards import Card, is_card
from evidence.views.study import Study
from evidence.views.summary import RunSummary

_OF_DISKS = ("disk.", "kernel.nvme")
_OF_PORTS = ("ib.", "nic.", "link.", "cable.", "rdma.", "transceiver.", "kernel.mlx5")
#: The labels that name any other part.
_KINDS = {"interface": "Port", "slot": "Slot", "sensor": "Sensor", "device": "Device"}


@dataclass(frozen=True)
class Part:
    name: str
    #: A bus address.
    slot: str = ""
    serial: str = ""
    uuid: str = ""
    #: Tools report one for this kind of part, so people are told if none did.
    has_a_serial: bool = False


class Parts:
    """Someone orders a replacement by these, so a serial in doubt is left out."""

    def __init__(
        self, node: str, runs: Sequence[tuple[RunSummary, Study]], repairs: Sequence[datetime]
    ) -> None:
        self._node, self._repairs = node, repairs
        self._runs = {summary.run.id: (summary, study) for summary, study in runs}

    def card(self, name: str, run: str | None) -> Part:
        """`name` is a UUID, an index or a bus address, as that run printed it."""
        near = self._like(run)
        cards = [card for card in self._cards(near[:1]) if is_card(card, name)]
        if not any(card.uuid for card in cards):
            cards += (card for card in self._cards(near) if is_card(card, name))
        index, uuids = _only(card.index for card in cards), {c.uuid for c in cards if c.uuid}
        if len(uuids) > 1:
            return Part(f"Card {index or name}", has_a_serial=True)
        if uuid := _only(uuids):
            # A card keeps its serial wherever it is put, but not its slot.
            cards += (card for card in self._cards(near) if card.uuid == uuid)
        serials = (
            fact.text
            for summary, _ in (self._runs.values() if uuid else near)
            for fact in summary.facts
            if fact.metric == "gpu.serial" and fact.node == self._node and fact.card
            if (fact.card.uuid == uuid if uuid else fact.card in cards)
        )
        slot = next((card.bus_id for card in cards if card.bus_id), "")
        title = f"Card {index or _only(card.index for card in cards) or name}"
        return Part(title, slot, _only(serials), uuid, has_a_serial=True)

    def labelled(self, metric: str, labels: Mapping[str, str], run: str | None) -> Part | None:
        """A disk, a port or another part that is no card."""
        device, slot = labels.get("device", ""), labels.get("bus_id", "")
        if metric.startswith(_OF_DISKS) and (device or labels.get("serial")):
            serial = labels.get("serial") or self._serial_of_disk(device, run)
            return Part(f"Disk {device or serial}", slot, serial, has_a_serial=True)
        if metric.startswith(_OF_PORTS) and device:
            port = labels.get("port")
            return Part(f"Port {port} of adapter {device}" if port else f"Adapter {device}", slot)
        if metric.startswith(("memory.", "kernel.edac")) and labels.get("slot"):
            return Part(f"Memory module {labels['slot']}")
        for label, kind in _KINDS.items():
            if labels.get(label):
                return Part(f"{kind} {labels[label]}", slot, labels.get("serial", ""))
        return None

    def _serial_of_disk(self, device: str, run: str | None) -> str:
        disks = (
            dict(one.partition(" ")[::2] for one in fact.part.split(", "))
            for _, study in self._like(run)
            for fact in study.inventory
            if fact.metric == "disk.model" and fact.node == self._node
        )
        # The kernel names a controller, `nvme0`, where smartctl names its disk, `nvme0n1`.
        return _only(
            one.get("serial") for one in disks if one.get("device") in (device, f"{device}n1")
        )

    def _like(self, run: str | None) -> list[tuple[RunSummary, Study]]:
        """That run first, then those with no repair between it and them."""
        if run not in self._runs:
            return []

        def repairs_before(summary: RunSummary) -> int:
            return sum(at <= summary.run.start for at in self._repairs)

        own = self._runs[run]
        others = (one for one in self._runs.values() if one is not own)
        return [own, *(one for one in others if repairs_before(one[0]) == repairs_before(own[0]))]

    def _cards(self, runs: Sequence[tuple[RunSummary, Study]]) -> list[Card]:
        listed = (card for summary, _ in runs for card in summary.cards.get(self._node, ()))
        facts = (fact for summary, _ in runs for fact in summary.facts)
        named = (fact.card for fact in facts if fact.card and fact.node == self._node)
        return list(dict.fromkeys((*listed, *named)))


def _only(texts: Iterable[str | None]) -> str:
    known = {text for text in texts if text}
    return known.pop() if len(known) == 1 else ""
