"""What every import gives: one run over a fleet, and rules to look at it with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from evidence.documents.model import document_from
from evidence.documents.tree import dump_tree
from evidence.errors import InvalidDocument
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription


@dataclass(frozen=True)
class Fleet:
    nodes: Sequence[str]
    requirements: Sequence[Mapping[str, Any]]
    #: The run's files, by name.
    files: Mapping[str, bytes | Path]
    gpus_per_node: int = 0
    racks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    references: Mapping[str, Any] = field(default_factory=dict)


def near_peers(tolerance: Decimal, *, better: int) -> dict[str, Any]:
    """With no `better` side, a value may stray to neither."""
    bounds = {"at_least": f"{100 - tolerance} %"} if better >= 0 else {}
    bounds |= {"at_most": f"{100 + tolerance} %"} if better <= 0 else {}
    note = "The fleet's own median. Chosen at the import, and agreed by nobody."
    return {"relative_to": "peers", **bounds, "source": "reference_server", "source_note": note}


def documents(fleet: Fleet, source: Path, stage: str, at: datetime | None) -> tuple[str, str]:
    """The plan and the run's description, as YAML."""
    if not fleet.nodes:
        raise InvalidDocument(f"{source}: it names no node.")
    system = {"nodes": list(fleet.nodes), "gpus_per_node": fleet.gpus_per_node}
    plan = {
        "version": 1,
        "title": f"Results of {source.name}"[:200],
        "system": system | ({"racks": fleet.racks} if fleet.racks else {}),
        "stages": {stage: {}},
        "requirements": [
            {"id": f"R-{number}", "stage": stage, **rule}
            for number, rule in enumerate(fleet.requirements, 1)
        ],
        **({"references": fleet.references} if fleet.references else {}),
    }
    when = (at or datetime.fromtimestamp(int(source.stat().st_mtime), UTC)).isoformat()
    run = {
        "id": f"{stage}-{when[:19].replace(':', '')}",
        "stage": stage,
        "nodes": list(fleet.nodes),
        "started": when,
        "ended": when,
        "note": f"Imported from {source.name}." + " The time is the file's own." * (at is None),
    }
    document_from(Plan, plan), document_from(RunDescription, run)
    return dump_tree(plan), dump_tree(run)
