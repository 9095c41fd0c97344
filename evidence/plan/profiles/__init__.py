"""A complete plan for known hardware, whose file in `hardware/` fills in the `parts/`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from evidence.documents.model import document_from
from evidence.documents.tree import load_tree
from evidence.formats import FORMATS
from evidence.plan.fields import Nodes
from evidence.plan.profiles.bounds import Bounds
from evidence.plan.schema import Plan
from evidence.units import elapsed

Document = dict[str, Any]

#: Each fabric's name for people, and what its ports call their link layer.
FABRICS = {
    "infiniband": ("InfiniBand", "InfiniBand"),
    "roce": ("RoCE", "Ethernet"),
    "none": ("No fabric", None),
}


@dataclass(frozen=True)
class Length:
    load_seconds: int
    warm_up_seconds: int
    repeats: int
    is_thorough: bool

    @property
    def words(self) -> str:
        times = "once" if self.repeats == 1 else f"{self.repeats} times"
        return f"{elapsed(self.load_seconds)} under full load, and each benchmark {times}"


LENGTHS = {"short": Length(600, 120, 1, False), "full": Length(7200, 600, 3, True)}
BURN_IN_HOURS = (24, 72)
_ONE_UNNAMED = Nodes(1, (), {"count": 1})
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "parts"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["duration"] = elapsed
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False}


@cache
def hardware() -> dict[str, Document]:
    found = sorted(files(__name__).joinpath("hardware").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".yaml"): load_tree(file.read_text("utf-8"), is_ours=True).root
        for file in found
    }


def ring(nodes: Sequence[str]) -> dict[str, str]:
    """Each node sends to the next, so that every port sends once and receives once."""
    return dict(zip(nodes, (*nodes[1:], *nodes[:1]), strict=True))


def plan_for(
    name: str,
    nodes: Nodes | None,
    fabric: str,
    length: Length,
    cables: str = "",
    burn_in_hours: int = 0,
) -> Plan:
    profile, nodes = hardware()[name], nodes or _ONE_UNNAMED
    fabric_name, link_layer = FABRICS[fabric]
    values = {
        **profile,
        "nodes": nodes,
        "ring": ring(nodes.names),
        "fabric": fabric_name,
        "link_layer": link_layer,
        "length": length,
        "burn_in_hours": burn_in_hours,
        "bounds": Bounds(profile.get("marks", {}), nodes.count),
    }
    document = _part("system", values)
    if cables:
        document["system"]["cables"] = cables
    parts = [profile["vendor"], "host"]
    if link_layer:
        parts.append("fabric")
    if nodes.count > 1 and (link_layer or "span_nodes" in profile.get("nvlinks", ())):
        parts.append("cluster")
    if burn_in_hours:
        parts.append("burn_in")
    for part in (*parts, "logs"):
        filled = _part(part, values | {"tests": [*document["stages"]][1:]})
        document["stages"] |= filled.get("stages") or {}
        document["requirements"] += filled["requirements"]
    _owe_outputs(document)
    return document_from(Plan, document)


def _part(name: str, values: Document) -> Document:
    part: Document = load_tree(_TEMPLATES.get_template(f"{name}.yaml.j2").render(values)).root
    return part


def _owe_outputs(document: Document) -> None:
    """The supplier owes what each stage `prints`, and a requirement on that output names it."""
    printed = {
        name: own.pop("prints") for name, own in document["stages"].items() if "prints" in own
    }
    document["artifacts"] = [
        {
            "id": name,
            "title": FORMATS[format].title,
            "stage": name,
            "owner": "supplier",
            "format": format,
        }
        for name, format in printed.items()
    ]
    for rule in document["requirements"]:
        for name, format in printed.items():
            if rule["stage"] == name and rule["metric"] in FORMATS[format].metrics:
                rule["artifact"] = name
