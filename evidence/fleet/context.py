"""What a result was made on, and what a difference in that says about maintenance."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from evidence.hosts import name_some
from evidence.measuring.facts import FACTS, VERSIONS
from evidence.measuring.measured import MeasuredRun

MODEL, CARDS = "GPU model", "Cards"
_NAMES = {
    **FACTS,
    **{metric: name[0].upper() + name[1:] for metric, name in VERSIONS.items()},
    "gpu.model": MODEL,
    "system.serial": "Server serial",
}
_KINDS = {
    "firmware": ("firmware", "bios", "bmc"),
    "driver": ("driver", "cuda", "rocm", "nccl", "kernel", "dcgm"),
    "parts": ("cards", "model", "server"),
    "cooling": ("cooling",),
}
#: They differ from run to run with no change to the machine.
_OF_THE_RUN = ("Rail", "Schedule")


def context_of(summary: MeasuredRun) -> dict[str, dict[str, str]]:
    """By node: what its tools report, and what the run states, such as its cooling mode."""
    run = summary.run
    stated = {key.replace("_", " ").capitalize(): text for key, text in run.context.items()}
    stated |= {"Rail": run.labels["rail"]} if "rail" in run.labels else {}
    found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for fact in summary.facts:
        if fact.metric in _NAMES and fact.metric != "gpu.serial" and fact.snapshot != "after":
            named = f"{fact.part}: " * (fact.metric == "host.mount_options")
            found[fact.node][_NAMES[fact.metric]].add(named + fact.text)
    for node, cards in summary.cards.items() if not run.gpus else ():
        found[node][CARDS] = {card.uuid for card in cards if card.uuid}
    return {
        node: stated | {k: "; ".join(sorted(own)) for k, own in found.get(node, {}).items() if own}
        for node in summary.nodes
    }


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each one's kind of maintenance, and its words. What only one side reports is no change."""
    for name in (n for n in after if before.get(n, after[n]) != after[n] and n not in _OF_THE_RUN):
        kinds = (kind for kind, words in _KINDS.items() if any(w in name.lower() for w in words))
        old, new = set(before[name].split("; ")), set(after[name].split("; "))
        gone, come = (name_some(sorted(own), 2) or "none" for own in (old - new, new - old))
        yield next(kinds, "settings"), f"{name} changed from {gone} to {come}"
