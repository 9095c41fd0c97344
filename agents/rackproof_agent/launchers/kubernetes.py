"""Starts each node's share as a Kubernetes Job, follows its pod, and removes it."""

from __future__ import annotations

import base64
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from rackproof_agent import hostlist
from rackproof_agent.files import write_json
from rackproof_agent.launchers import Job, Outcome, on_node, pods
from rackproof_agent.launchers.kubectl import Kubectl, Manifest
from rackproof_agent.launchers.manifests import ATTEMPT, OWNER, Manifests, label_from
from rackproof_agent.launchers.orders import agent_file
from rackproof_agent.launchers.shares import Share
from rackproof_agent.messages import AgentError, say, span
from rackproof_agent.signed_plan import SignedPlan

#: A registry may fail for a moment. A wrong digest never mends.
_PULL_SECONDS = 300
#: Kubernetes is given this long to say why a pod is not running.
_CAUSE_SECONDS = 60
_SPARE_SECONDS = 3600
_DELETED_AT_ONCE = 200


def _name(node: str, attempt: str) -> str:
    """Two nodes may have the same label."""
    unique = hashlib.sha256(f"{node} {attempt}".encode()).hexdigest()[:10]
    return f"rackproof-{label_from(node, 28)}-{unique}"


class Kubernetes:
    def __init__(
        self, kubectl: Kubectl, manifests: Manifests, records: Path, patience: float
    ) -> None:
        self._kubectl, self._manifests = kubectl, manifests
        self._records, self._patience = records, patience
        self._mine = f"{OWNER}={manifests.owner}"
        self._silent_since: float | None = None
        self._stopped: set[str] = set()
        self._undeleted: set[str] = set()
        self._nodes: dict[str, Manifest] = {}

    def require_nodes(self, nodes: Sequence[str]) -> None:
        """kubectl may be set to another cluster."""
        self._read_nodes()
        if nodes and not any(map(self._node, nodes)):
            known = ", ".join(list(self._nodes)[:5]) or "none"
            raise AgentError(f"This cluster has none of the plan's nodes. It has {known}.")

    def open(self) -> None:
        if left := self._kubectl.items("jobs", labelSelector=self._mine):
            say(f"Removing {len(left)} Jobs that an earlier fan-out left behind.")
        self.close()
        agent = self._manifests.config_map(base64.b64encode(agent_file()).decode())
        made, complaint = self._kubectl.create([agent], strict=False)
        if not made:
            raise AgentError(f"kubectl failed: {complaint}.")

    def close(self) -> None:
        """Waits for the pods, in which the agents close and send their runs."""
        deadline, pause = time.monotonic() + on_node.STOP_SECONDS + 30, 0.0
        self._kubectl.delete_jobs(self._mine)
        self._kubectl.delete_config_map(self._manifests.config_map_name)
        while left := self._kubectl.items("pods", labelSelector=self._mine):
            if not pause:
                say(f"Waiting for {len(left)} pods to be removed.")
            if time.monotonic() > deadline:
                nodes = ", ".join(pod["spec"].get("nodeName", "no node") for pod in left[:8])
                say(f"{len(left)} pods stay until their nodes answer, such as {nodes}.")
                return
            time.sleep(pause := min(pause + 0.3, self.longest_pause(len(left))))
            # Ctrl-C may have overtaken a Job on its way.
            if any("deletionTimestamp" not in pod["metadata"] for pod in left):
                self._kubectl.delete_jobs(self._mine)

    def _read_nodes(self) -> None:
        """A node that has just booted offers no devices yet. Its pod must wait for them."""
        nodes = {one["metadata"]["name"]: one for one in self._kubectl.items("nodes")}
        for name in nodes.keys() & self._nodes.keys():
            before, now = (
                one[name]["status"].get("allocatable", {}) for one in (self._nodes, nodes)
            )
            offered = {resource: count for resource, count in now.items() if count != "0"}
            nodes[name]["status"]["allocatable"] = before | offered
        self._nodes = nodes

    def _node(self, name: str) -> Manifest | None:
        """The plan may write it in capitals, and with or without its domain."""
        found = name if name in self._nodes else hostlist.find(name, list(self._nodes))
        return self._nodes[found] if found else None

    def _job(self, job: Job, name: str, attempt: str, node: Manifest) -> Manifest:
        # The other nodes wait for their own turn, and then for the first node's.
        seconds = 2 * self._patience + job.limit_seconds + _SPARE_SECONDS
        is_joint = len(job.nodes) > 1
        return self._manifests.job(name, attempt, node, is_joint=is_joint, seconds=seconds)

    def start(self, shares: Sequence[Share]) -> None:
        while not self._answers(self._read_nodes):
            time.sleep(5)
        named, jobs = {_name(share.node, share.attempt): share for share in shares}, []
        for name, share in named.items():
            if not (node := self._node(share.node)):
                _refuse(share, "the cluster has no node of that name")
            elif not self._manifests.pods.reaches_gpus_on(node):
                # The run would show a node with no cards, and fail it.
                _refuse(share, "the node offers no GPU, as when its device plugin is down")
            else:
                jobs.append(self._job(share.job, name, share.attempt, node))
        uids = self._create(jobs, named, strict=bool(self._manifests.pods.patch))
        orders = [
            self._manifests.secret(n, uid, named[n].order.as_line()) for n, uid in uids.items()
        ]
        self._create(orders, named, strict=False)

    def _create(
        self, objects: list[Manifest], named: dict[str, Share], *, strict: bool
    ) -> dict[str, str]:
        uids, complaint = self._kubectl.create(objects, strict=strict) if objects else ({}, "")
        for one in objects:
            if (name := one["metadata"]["name"]) not in uids:
                _refuse(named[name], f"Kubernetes refused its {one['kind']}: {complaint}")
        return uids

    def longest_pause(self, shares: int) -> float:
        return min(3 + shares / 30, 30)

    def stop(self, shares: Sequence[Share]) -> None:
        attempts = {share.attempt for share in shares}
        self._stopped |= attempts
        self._undeleted |= attempts
        self._answers(self._delete_stopped)

    def _delete_stopped(self) -> None:
        while some := list(self._undeleted)[:_DELETED_AT_ONCE]:
            self._kubectl.delete_jobs(f"{ATTEMPT} in ({','.join(some)})")
            self._undeleted -= set(some)

    def refresh(self, shares: Sequence[Share]) -> None:
        if shares:
            self._answers(lambda: self._refresh(shares))

    def _answers(self, ask: Callable[[], None]) -> bool:
        """The pods go on while the control plane is away, so the fan-out waits for it."""
        try:
            ask()
        except AgentError as error:
            if self._silent_since is None:
                self._silent_since = time.monotonic()
                say(f"{error} Trying again for {span(self._patience)}.")
            if time.monotonic() - self._silent_since > self._patience:
                raise
            return False
        self._silent_since = None
        return True

    def _refresh(self, shares: Sequence[Share]) -> None:
        self._delete_stopped()
        listed = self._kubectl.items("pods", labelSelector=self._mine)
        found = {pod["metadata"]["labels"].get("job-name"): pod for pod in listed}
        # Asked for only when some share needs them.
        jobs = cache(lambda: self._kubectl.items("jobs", labelSelector=self._mine))
        warnings = cache(lambda: self._kubectl.items("events", fieldSelector="type=Warning"))
        for share in shares:
            name, was_open = _name(share.node, share.attempt), share.outcome is None
            is_stopped, pod = share.attempt in self._stopped, found.get(name)
            if pod:
                pods.read_into(share, pod)
            elif is_stopped:
                share.is_gone = True
            else:
                _read_job(share, next((j for j in jobs() if j["metadata"]["name"] == name), None))
            if not (share.outcome or share.address or is_stopped):
                self._mind_the_wait(share, pod["metadata"]["name"] if pod else name, warnings)
            if pod and was_open and share.outcome and not is_stopped:
                write_json(self._records / f"{name}.json", pod)

    def _mind_the_wait(
        self, share: Share, name: str, warnings: Callable[[], list[Manifest]]
    ) -> None:
        waited, cause = time.monotonic() - share.began, share.obstacle
        if not cause and waited > min(self._patience, 10):
            own = (one for one in warnings() if one["involvedObject"].get("name") == name)
            latest = max(own, key=lambda one: one.get("lastTimestamp") or "", default=None)
            cause = f"its pod did not start ({pods.words_of(latest)})" if latest else ""
            if latest and latest.get("reason") == "FailedCreate":
                cause = share.obstacle = f"its pod was refused ({latest.get('message')})"
        patience = self._patience
        if "violates PodSecurity" in cause:
            patience, cause = 0, f"{cause}. The namespace must allow the level `privileged`"
        elif cause.startswith(pods.CANNOT_PULL):
            patience = min(patience, _PULL_SECONDS)
        if waited > (patience if cause else patience + _CAUSE_SECONDS):
            share.end(Outcome.NEVER_STARTED, cause or f"its pod did not start in {span(waited)}")

    def examples(self, jobs: Sequence[Job], plan: SignedPlan) -> Iterator[Manifest]:
        """As they would be made, but with no secret in them."""
        try:
            self._read_nodes()
        except AgentError as error:
            say(f"{error} So the manifests ask only for the plan's GPUs, as NVIDIA's.")
        yield self._manifests.config_map("(the agent)")
        for number, job in enumerate(jobs):
            for node in job.nodes:
                offered = {"allocatable": {"nvidia.com/gpu": str(plan.gpus(job.stage))}}
                assumed = {"metadata": {"name": node.lower()}, "status": offered}
                name = _name(node, attempt := f"example{number}")
                yield self._job(job, name, attempt, self._node(node) or assumed)
                order = f"(the token of {node}, and its part in: {job.name})"
                yield self._manifests.secret(name, "(the Job's uid)", order)


def _refuse(share: Share, cause: str) -> None:
    share.end(Outcome.NEVER_STARTED, cause)
    share.is_gone = True


def _read_job(share: Share, job: Manifest | None) -> None:
    """Of a share that has no pod: not yet, or no longer."""
    conditions = job["status"].get("conditions", ()) if job else ()
    failure = next((c for c in conditions if c["type"] in ("Failed", "FailureTarget")), None)
    if job and not failure:
        return
    if failure and failure.get("reason") == "PodFailurePolicy":
        cause = "its pod was evicted"
    else:
        cause = f"its pod is gone ({pods.words_of(failure)})" if failure else "its Job was deleted"
    share.end(Outcome.LOST if share.address else Outcome.NEVER_STARTED, cause)
    share.is_gone = True
