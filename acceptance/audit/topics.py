"""What events are about, so that a search for a card or a node finds all that was done about it."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from acceptance.audit.models import Event, Identifiers, Mention

#: These concern a node's hardware, and so every card that it has held.
_ON_PARTS = ("repair", "equivalence", "maintenance", "rebaseline")


def key(name: str) -> str:
    """As the indexes hold a node or a topic."""
    return name.lower()[:200]


def of_run(name: str) -> str:
    return key(f"run {name}")


def of_finding(number: int) -> str:
    return f"finding {number}"


def of_parts(node: str) -> str:
    return key(f"parts of {node}")


def mentioned(chain_id: uuid.UUID, action: str, data: Mapping[str, Any]) -> set[str]:
    """Its nodes and topics. One that names no node, such as a signature, follows what it is on."""
    kind, content = action.partition(".")[0], data.get("content", {})
    nodes, topics = {key(node) for node in data.get("nodes", ())}, set()
    if run := data.get("run") or content.get("run"):
        topics.add(of_run(run if isinstance(run, str) else run["id"]))
    if kind == "finding" and (number := data.get("finding") or content.get("number")):
        topics.add(of_finding(number))
    if kind in _ON_PARTS:
        topics.update(map(of_parts, nodes))
    if "topic" in data:
        topics.add(key(data["topic"]))
    if nodes or not (topics or "proposal" in data):
        return nodes | topics
    events = Event.objects.filter(chain=chain_id).order_by("-id")
    if topics:
        earlier = events.filter(mentions__name__in=topics)
    else:
        earlier = events.filter(about=data["proposal"], action=f"{kind}.proposed")
    inherited = Mention.objects.filter(event__in=earlier.values("id")[:1])
    return topics | set(inherited.values_list("name", flat=True))


def with_new_names(chain_id: uuid.UUID, found: Mapping[str, set[str]]) -> list[str]:
    """The topics to which `identify` would add something. Give it names in lower case."""
    known = dict(Identifiers.objects.filter(chain=chain_id).values_list("topic", "search"))
    return [
        topic for topic, names in found.items() if names - set(known.get(topic, "").splitlines())
    ]


def identify(chain_id: uuid.UUID, found: Mapping[str, Iterable[str]]) -> None:
    """Adds UUIDs and serial numbers to a few topics. Call under the trial's lock."""
    stored = Identifiers.objects.filter(chain=chain_id, topic__in=found)
    known, rows = dict(stored.values_list("topic", "search")), []
    for topic, names in found.items():
        lines = {*known.get(topic, "").splitlines(), *(name.casefold() for name in names)}
        if (search := "\n".join(sorted(lines))) != known.get(topic, ""):
            rows.append(Identifiers(chain_id=chain_id, topic=topic, search=search))
    Identifiers.objects.bulk_create(
        rows, 300, update_conflicts=True, unique_fields=["chain", "topic"], update_fields=["search"]
    )
