"""AMD's other names for a card: its driver id, which RVS prints, and its place in HIP's order."""

from collections.abc import Iterator

from evidence.cards import Card, by_driver_id, printed_card
from evidence.outputs import ToolOutput


def driver_ids(inventory: ToolOutput) -> dict[Card, Card]:
    return {by_driver_id(str(name)): card for name, card in _facts(inventory, "gpu.driver_id")}


def hip_order(inventory: ToolOutput) -> list[Card]:
    """HIP counts cards by the driver's nodes, and amd-smi by their addresses."""
    for metric in ("gpu.hip_index", "gpu.driver_node"):
        if places := dict(_facts(inventory, metric)):
            return [places[place] for place in sorted(places)]
    return []


def _facts(inventory: ToolOutput, metric: str) -> Iterator[tuple[int, Card]]:
    for batch in (batch for batch in inventory.batches if batch.metric == metric):
        for fact in batch.observations():
            if fact["value"] is not None and (card := printed_card(fact["labels"])):
                yield int(fact["value"]), card
