"""What a node is sent for a job: the agent as one file, and an order.

An order holds secrets, so it travels on standard input or in a Secret, never in a command line.
"""

from __future__ import annotations

import io
import json
import shlex
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib import resources, util
from pathlib import Path
from typing import Any

from rackproof_agent import tools
from rackproof_agent.launchers import Job
from rackproof_agent.launchers.node_tokens import NodeTokens
from rackproof_agent.messages import AgentError

_REACH_SECONDS = 120


@dataclass(frozen=True)
class Order:
    #: As the plan spells it.
    node: str
    #: The node's own. None offline, where the order has the signed plan instead.
    enrolment: dict[str, str] | None
    plan: str
    environment: Mapping[str, str]
    #: For the job's first node only. The others wait for it to call.
    arguments: list[str] = field(default_factory=list)
    limit_seconds: float = 0
    #: For a job on several nodes: see `peers`.
    port: int = 0
    keys: Mapping[str, str] = field(default_factory=dict)
    addresses: Mapping[str, str] = field(default_factory=dict)
    reach_seconds: float = 0

    def as_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"


@dataclass
class Orders:
    tokens: NodeTokens | None
    plan: str
    environment: Mapping[str, str]
    port: int
    patience: float

    def for_node(self, job: Job, node: str, addresses: Mapping[str, str]) -> Order:
        """`addresses` are those of the job's nodes after its first."""
        enrolment = asdict(self.tokens.enrolment_of(node)) if self.tokens else None
        order = Order(node, enrolment, self.plan, self.environment)
        is_first = node == job.nodes[0]
        if len(job.nodes) > 1:
            keys = {name: key for name, key in self._keys.items() if is_first or name != "user"}
            order = replace(order, port=self.port, keys=keys)
        if not is_first:
            return order
        return replace(
            order,
            arguments=job.arguments_with(via="ssh"),
            limit_seconds=job.limit_seconds,
            addresses=addresses,
            reach_seconds=min(self.patience, _REACH_SECONDS),
        )

    @cached_property
    def _keys(self) -> dict[str, str]:
        """Made for this fan-out, and trusted by nothing else."""
        with tempfile.TemporaryDirectory() as folder:
            for name in ("host", "user"):
                path = shlex.quote(f"{folder}/{name}")
                made = tools.ask(f"ssh-keygen -q -t ecdsa -N '' -C rackproof -f {path}")
                if made.failure:
                    raise AgentError(f"A job on several nodes needs keys, but {made.failure}.")
            return {path.name: path.read_text() for path in Path(folder).iterdir()}


@cache
def agent_file() -> bytes:
    """This agent as a zipapp, however it is installed. Compressed, since a ConfigMap has 1 MiB."""
    members = dict(_sources(resources.files("rackproof_agent"), "rackproof_agent"))
    members["__main__.py"] = members["rackproof_agent/__main__.py"]
    nvml: Any = util.find_spec("pynvml")
    if nvml is None:
        raise AgentError("nvidia-ml-py is not installed. Use the agent from the Agents page.")
    members["pynvml.py"] = nvml.loader.get_source("pynvml").encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, source in sorted(members.items()):
            archive.writestr(zipfile.ZipInfo(name), source, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _sources(folder: Any, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _sources(entry, f"{path}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{path}/{entry.name}", entry.read_bytes()
