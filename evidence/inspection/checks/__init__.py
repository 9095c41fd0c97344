"""What an inspection looks for: ordinary requirements, each with the words for breaking it.

The templates are filled in for one kind of hardware. Their order matters: of several checks that
tell of one event, the first is heard.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jinja2
from pydantic import BaseModel, ConfigDict

from evidence.documents.tree import load_tree
from evidence.inspection.answer import Status
from evidence.inspection.hardware import Hardware
from evidence.plan import profiles

_PARTS = ("logs", "cards", "links", "host", "tests")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(__name__, ""), jinja2.PackageLoader(profiles.__name__, "parts")]
    ),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Wording(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    severity: Status
    #: Signs of one topic about one part tell of one event. Left out, it is the check's own.
    topic: str = ""
    #: Names for the part. The first whose fields are all known is taken.
    part: tuple[str, ...] = ()
    text: str
    request: str
    #: What differs for the values that fit a pattern. A test's name follows its value.
    cases: dict[str, dict[str, Any]] = {}

    def of_case(self, value: str) -> "Wording":
        for pattern, changes in self.cases.items():
            if re.fullmatch(pattern, value, re.DOTALL):
                return Wording(**{**dict(self), **changes})
        return self


@dataclass(frozen=True, eq=False)
class Check:
    #: As a plan holds it. With no `stage`, it applies wherever its metric is reported.
    requirement: dict[str, Any]
    sign: Wording
    #: A node that lacks the figure is not incomplete for that.
    is_optional: bool
    #: The only nodes that it is for, if not all of its hardware.
    nodes: frozenset[str] | None
    #: The title of its chart, if it has one.
    chart: str

    @property
    def needs_peers(self) -> bool:
        return bool(self.requirement["source"] == "reference_server")


def checks_for(hardware: Hardware) -> list[Check]:
    profile = hardware.profile
    values = {"hardware": hardware, "profile": profile, "marks": profile.get("marks", {})}
    texts = (_TEMPLATES.get_template(f"{part}.yaml.j2").render(values) for part in _PARTS)
    return [check for text in texts for check in _checks_in(text)]


def checks_of_logs() -> list[Check]:
    """These are the same for all hardware."""
    return _checks_in(_TEMPLATES.get_template("logs.yaml.j2").render())


@lru_cache(maxsize=32)
def _checks_in(text: str) -> list[Check]:
    return [_check(entry) for entry in load_tree(text, is_ours=True).root["checks"]]


def _check(entry: dict[str, Any]) -> Check:
    sign, chart = Wording(**entry.pop("sign")), entry.pop("chart", "")
    is_optional, nodes = bool(entry.pop("optional", None)), entry.pop("nodes", None)
    requirement = {key: value for key, value in entry.items() if value not in ({}, [])}
    return Check(requirement, sign, is_optional, None if nodes is None else frozenset(nodes), chart)
