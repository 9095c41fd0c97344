"""What a pod's status says of the share that it runs."""

from __future__ import annotations

import re

from rackproof_agent.launchers import Outcome, on_node
from rackproof_agent.launchers.kubectl import Manifest
from rackproof_agent.launchers.manifests import CONTAINER
from rackproof_agent.launchers.shares import Share

CANNOT_PULL = "its pod cannot pull its image"
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_START_FAILURES = ("StartError", "ContainerCannotRun")
#: What a kubelet says of a container that was gone when the node came back.
_VANISHED = ("Unknown", "ContainerStatusUnknown")


def read_into(share: Share, pod: Manifest) -> None:
    status = pod.get("status", {})
    conditions = {one["type"]: one for one in status.get("conditions", ())}
    containers = {one["name"]: one["state"] for one in status.get("containerStatuses", ())}
    state = containers.get(CONTAINER, {})
    ended = state.get("terminated", {})
    share.is_gone = bool(ended) or status.get("phase") in ("Succeeded", "Failed")
    if "running" in state and status.get("podIP"):
        share.runs_at(status["podIP"])
    has_run = bool(share.address or ended.get("startedAt"))
    lost = Outcome.LOST if has_run else Outcome.NEVER_STARTED
    disruption = conditions.get("DisruptionTarget", {})

    if ended.get("exitCode") == 0:
        share.end(Outcome.COMPLETED, "")
    elif disruption.get("status") == "True":
        share.end(lost, f"its pod was evicted ({words_of(disruption)})")
    elif status.get("phase") == "Failed" and status.get("reason"):
        share.end(lost, f"the node turned its pod away ({words_of(status)})")
    elif "deletionTimestamp" in pod["metadata"]:
        share.end(lost, "its pod was deleted")
    elif ended.get("reason") in _START_FAILURES:
        share.end(Outcome.NEVER_STARTED, f"its container did not start ({words_of(ended)})")
    elif ended.get("reason") in _VANISHED:
        share.end(Outcome.LOST, f"its container vanished, as after a reboot ({words_of(ended)})")
    elif ended.get("reason") == "OOMKilled":
        share.end(Outcome.FAILED, "its container ran out of memory")
    elif ended:
        share.end(*on_node.ending_of(ended["exitCode"], ended.get("message", "")))
    elif share.is_gone:
        share.end(Outcome.NEVER_STARTED, "its pod ended before the agent began")
    elif not share.address:
        # A failing pull goes back and forth between two reasons, of which the first says more.
        obstacle = _obstacle(status, conditions)
        if "ImagePullBackOff" not in obstacle or not share.obstacle.startswith(CANNOT_PULL):
            share.obstacle = obstacle


def _obstacle(status: Manifest, conditions: dict[str, Manifest]) -> str:
    if (scheduled := conditions.get("PodScheduled", {})).get("status") == "False":
        # What follows is about making room, and the same for every cause.
        cause = re.split(" no new claims| preemption:", scheduled.get("message", ""))[0]
        return f"its pod cannot be scheduled ({cause.rstrip('.') or scheduled.get('reason')})"
    for one in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        waiting = one["state"].get("waiting", {})
        if waiting.get("reason") in _PULL_FAILURES:
            return f"{CANNOT_PULL} ({words_of(waiting)})"
        if waiting.get("message"):
            return f"its container cannot start ({words_of(waiting)})"
    return ""


def words_of(report: Manifest) -> str:
    """Of a condition, an event or a container's state."""
    return ": ".join(filter(None, [report.get("reason"), report.get("message")])).rstrip(".")
