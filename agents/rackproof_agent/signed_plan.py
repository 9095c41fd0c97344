"""The agreed plan, as the bytes that both parties signed."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rackproof_agent import hostlist
from rackproof_agent.client import Client, Refusal, Unreachable
from rackproof_agent.files import write_whole
from rackproof_agent.home import Home
from rackproof_agent.messages import AgentError, say

#: Names the signed plan on a node that was sent one by a fan-out.
FILE_VARIABLE = "RACKPROOF_PLAN"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class SignedPlan:
    def __init__(self, document: bytes, approved: Sequence[str] | None = None) -> None:
        #: The disruptive stages that may be run, if the portal has said.
        self.approved = approved
        #: The nodes that are not delivered yet.
        self.absent: set[str] = set()
        #: Computed here. A digest that the portal names proves nothing.
        self.digest = hashlib.sha256(document).hexdigest()
        try:
            self._plan: dict[str, Any] = json.loads(document)
            stages = self._plan["stages"]
            usable = (self._plan["type"], self._plan["version"]) == ("plan", 1)
            self.stages = {name: stages[name] for name in (*self._plan.get("order", ()), *stages)}
            self.title = str(self._plan["title"])
        except (ValueError, KeyError, TypeError):
            usable = False
        if not usable:
            raise AgentError(
                "That is not a signed plan that this agent reads. Download the plan and the "
                "agent from the trial's Agents page, or print one with `rackproof init --json`."
            )

    def require_approval(self, stages: Sequence[str], is_stated: bool) -> None:
        for name in (name for name in stages if self.stage(name).get("disruptive")):
            if not (is_stated if self.approved is None else name in self.approved):
                raise AgentError(
                    f"Stage {name} is disruptive, and the operator's approval is not on record. "
                    "Agree it on the trial's Workload page; with no portal at hand, add --approved."
                )

    def deliver_up_to(self, tranche: str) -> None:
        tranches = self._plan.get("tranches", ())
        names = [one["name"] for one in tranches]
        if tranche not in names:
            known = ", ".join(names) or "none"
            raise AgentError(f"The plan has no tranche `{tranche}`; it has {known}.")
        later = tranches[names.index(tranche) + 1 :]
        self.absent = {node for one in later for node in _names(one["nodes"])}

    def delivered(self, stage: str) -> list[str]:
        return [node for node in self.nodes(stage) if node not in self.absent]

    def waits(self, stage: str) -> bool:
        """Whether it cannot be run before a later tranche has come."""
        if not self.absent or self.absent.isdisjoint(self.nodes(stage) or self.absent):
            return False
        rules = (one for one in self.items("requirements", stage) if not one.get("informational"))
        if self.stages[stage].get("whole_cluster") or any(r.get("each") == "run" for r in rules):
            return True
        return len(self.delivered(stage)) < (2 if self.spans_nodes(stage) else 1)

    def stage(self, name: str) -> dict[str, Any]:
        if name not in self.stages:
            raise AgentError(f"The plan has no stage `{name}`; it has {', '.join(self.stages)}.")
        stage: dict[str, Any] = self.stages[name]
        return stage

    def items(self, section: str, stage: str) -> list[dict[str, Any]]:
        return [
            one for one in self._plan.get(section, ()) if {stage, "all"} & set(one.get("stage", ()))
        ]

    @property
    def schedules(self) -> list[str]:
        return [one["id"] for one in self._plan.get("schedules", ())]

    def stages_of(self, schedule: str) -> list[str]:
        if schedule not in self.schedules:
            raise AgentError(f"The plan has no schedule `{schedule}`.")
        having = ((name, self.items("schedules", name)) for name in self.stages)
        return [name for name, own in having if any(one["id"] == schedule for one in own)]

    def pairs(self, stage: str) -> list[tuple[str, str]]:
        """Empty where every pair is tested."""
        planned = self.stages[stage].get("pairs", {}).items()
        return [(src, dst) for src, own in planned for dst in _names(own) if src != dst]

    def _nodes(self, stage: str) -> Any:
        return self.stages[stage].get("nodes", self._plan["system"]["nodes"])

    def nodes(self, stage: str) -> list[str]:
        """Empty where the plan gives only their number."""
        given = self._nodes(stage)
        return [] if isinstance(given, dict) else _names(given)

    def includes(self, stage: str, node: str) -> bool:
        return not self.nodes(stage) or hostlist.find(node, self.nodes(stage)) is not None

    def gpus(self, stage: str) -> int:
        return int(self.stages[stage].get("gpus_per_node", self._plan["system"]["gpus_per_node"]))

    def seconds_of_a_run(self, stage: str) -> float:
        """0 where the plan does not say."""
        return max(seconds(self.stages[stage].get(key)) for key in ("duration", "takes"))

    def window(self, stage: str) -> float:
        """In seconds. 0 unless the stage is a burn-in."""
        return seconds(self.stages.get(stage, {}).get("window"))

    def seconds_until_hung(self, stage: str) -> float:
        """For a test of some of its nodes. The portal takes a run for hung by the same."""
        stated = self.seconds_of_a_run(stage)
        return 2 * stated + 60 if stated else 1800

    def places(self, kind: str) -> dict[str, str]:
        """Each node's entry in the system's `racks` or `partitions`."""
        named = self._plan["system"].get(kind, {}).items()
        return {node: name for name, own in named for node in _names(own)}

    def is_one_collective(self, stage: str) -> bool:
        """Whether its runs take all its nodes together, and are judged as a whole."""
        is_whole = any(one.get("each") == "run" for one in self.items("requirements", stage))
        settings = self.stages[stage]
        is_special = any(settings.get(key) for key in ("per", "window", "profiled", "disruptive"))
        return is_whole and self.spans_nodes(stage) and not is_special

    def spans_nodes(self, stage: str) -> bool:
        """Whether one of its runs takes several nodes."""
        kinds = {one.get("each") for one in self.items("requirements", stage)}
        several = (len(self.nodes(stage)) or self._nodes(stage)["count"]) > 1
        return several and bool({*kinds, self.stages[stage].get("per")} & {"run", "node_pair"})


def _names(given: str | list[str]) -> list[str]:
    return hostlist.expand(given if isinstance(given, str) else ",".join(given))


def seconds(duration: str | None) -> float:
    found = re.fullmatch(r"([\d.]+) ?(ms|[smhd])[a-z]*", (duration or "0 s").lower())
    if not found:
        raise AgentError(f"The agent cannot read the duration `{duration}`.")
    return float(found[1]) * _SECONDS[found[2]]


def current_plan(home: Home, file: Path | None) -> SignedPlan | None:
    """From a file, else from the portal, else as the portal last gave it."""
    kept = home.trial_folder / "plan.json"
    if not file and os.environ.get(FILE_VARIABLE):
        file = Path(os.environ[FILE_VARIABLE])
    if file or not home.enrolment:
        return SignedPlan(file.read_bytes()) if file else None
    try:
        answer = Client(home.enrolment).call("GET", "plan/", None, 10)
        write_whole(kept, document := answer["document"].encode())
        plan = SignedPlan(document, answer["approved"])
        if tranche := answer.get("tranche"):
            plan.deliver_up_to(tranche)
        return plan
    except (Refusal, Unreachable) as error:
        say(str(error))
    return SignedPlan(kept.read_bytes()) if kept.exists() else None
