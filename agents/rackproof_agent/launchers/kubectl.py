"""The few calls to kubectl that a fan-out makes. `manifests.access` grants exactly these."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from rackproof_agent import tools
from rackproof_agent.messages import AgentError

Manifest = dict[str, Any]


class Kubectl:
    def __init__(self, options: Sequence[str], namespace: str | None) -> None:
        self._options, self._given_namespace = options, namespace

    @cached_property
    def namespace(self) -> str:
        if self._given_namespace:
            return self._given_namespace
        shown = self._call("config", "view", "--minify", "--output=jsonpath={..namespace}")
        return shown.stdout.strip() or "default"

    def items(self, kind: str, **query: str) -> list[Manifest]:
        # --raw spares kubectl from decoding a thousand pods, and from asking what kinds there are.
        answer = _required(self._call("get", "--raw", self._path(kind, query)))
        try:
            items: list[Manifest] = json.loads(answer)["items"]
        except (ValueError, KeyError):
            raise AgentError(f"kubectl gave no list of {kind}.") from None
        return items

    def create(self, manifests: Sequence[Manifest], *, strict: bool) -> tuple[dict[str, str], str]:
        """The uid of each that was made, by its name, and why the others were not."""
        answer = self._call(
            *("create", "--filename=-", f"--validate={str(strict).lower()}"),
            r'--output=jsonpath={.metadata.name} {.metadata.uid}{"\n"}',
            text=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}),
        )
        rows = (line.split() for line in answer.stdout.splitlines())
        return {row[0]: row[1] for row in rows if len(row) == 2}, _complaint(answer)

    def delete_jobs(self, labels: str) -> None:
        """Their pods and Secrets follow."""
        path = self._path("jobs", {"labelSelector": labels, "propagationPolicy": "Background"})
        _required(self._call("delete", "--raw", path))

    def delete_config_map(self, name: str) -> None:
        answer = self._call("delete", "--raw", self._path(f"configmaps/{name}", {}))
        if "(NotFound)" not in answer.stderr:
            _required(answer)

    def _path(self, kind: str, query: dict[str, str]) -> str:
        group = "/apis/batch/v1" if kind == "jobs" else "/api/v1"
        within = "" if kind == "nodes" else f"/namespaces/{self.namespace}"
        return f"{group}{within}/{kind}?{urlencode(query)}"

    def _call(self, *arguments: str, text: str = "") -> subprocess.CompletedProcess[str]:
        if not (program := tools.find("kubectl")):
            raise AgentError("kubectl is not installed.")
        command = [program, *self._options, *arguments]
        # --request-timeout would make kubectl ignore the service account of a pod that it runs in.
        seconds = 300 + len(text) / 5000
        try:
            return subprocess.run(
                command, input=text, capture_output=True, encoding="utf-8", timeout=seconds
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, 1, "", f"no answer in {seconds:.0f} s")


def _complaint(answer: subprocess.CompletedProcess[str]) -> str:
    lines = [line for line in answer.stderr.splitlines() if line and not line.startswith("Warning")]
    return "".join(lines[-1:]).rstrip(".")


def _required(answer: subprocess.CompletedProcess[str]) -> str:
    if answer.returncode:
        complaint = _complaint(answer)
        advice = " `--manifests=role` prints what it needs." if "Forbidden" in complaint else ""
        raise AgentError(f"kubectl failed: {complaint}.{advice}")
    return answer.stdout
