"""What a fan-out puts on Kubernetes, and the access that it needs for that."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rackproof_agent import launch, sources
from rackproof_agent.launchers import on_node
from rackproof_agent.launchers.kubectl import Manifest
from rackproof_agent.messages import AgentError

OWNER, ATTEMPT = "rackproof/fan-out", "rackproof/attempt"
CONTAINER = "agent"
_ACCOUNT = "rackproof-fan-out"
_HOME = "/var/lib/rackproof-agent"
_GPU = re.compile(r"nvidia\.com/(gpu(\.shared)?|mig-.+)|amd\.com/(gpu|[sdtqc]px(_nps\d)?)")
_RDMA = re.compile(
    r"(rdma|mellanox\.com)/.+|nvidia\.com/(mlnxnics|hostdev)|amd\.com/v?nic|vpc\.amazonaws\.com/efa"
    r"|.+/(.*(rdma|roce|infiniband).*|(.*[_.-])?ib\d*([_.-].*)?)"
)
#: More than this are not ports but turns at a shared device, and one turn gives all of it.
_MOST_PORTS = 32
_GPU_TAINTS = ("nvidia.com/gpu", "amd.com/gpu", "kubernetes.io/arch")


@dataclass(frozen=True)
class PodSettings:
    image: str
    python: str
    privileged: bool
    #: In place of what a node offers. A count of 0 asks for none.
    resources: Mapping[str, str]
    tolerated: Sequence[str]
    #: Merged into each Job's pod template.
    patch: Manifest

    def __post_init__(self) -> None:
        for image in (self.image, *_images(self.patch)):
            if not re.fullmatch(r"\S+@sha256:[0-9a-f]{64}", str(image)):
                raise AgentError(
                    f"A tag can move, so give {image} with its digest, as NAME@sha256:DIGEST. "
                    "`crane digest` and `docker buildx imagetools inspect` print it."
                )

    def resources_on(self, node: Manifest) -> dict[str, str]:
        asked = {}
        for name, count in node["status"].get("allocatable", {}).items():
            if _GPU.fullmatch(name):
                asked[name] = count
            elif _RDMA.fullmatch(name):
                asked[name] = count if count.isdecimal() and int(count) <= _MOST_PORTS else "1"
        return {name: n for name, n in {**asked, **self.resources}.items() if n != "0"}

    def reaches_gpus_on(self, node: Manifest) -> bool:
        """Through a device plugin, or in some way that the user has named."""
        named = [*self.resources_on(node), *self.resources]
        return any(map(_GPU.fullmatch, named)) or "resourceClaims" in self.patch.get("spec", {})


def _images(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [inner] if key == "image" and isinstance(inner, str) else _images(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _images(inner)


def label_from(text: str, most: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:most].strip("-") or "x"


@dataclass(frozen=True)
class Manifests:
    namespace: str
    #: Tells the objects of one machine's fan-outs from those of another's.
    owner: str
    pods: PodSettings

    @property
    def config_map_name(self) -> str:
        return f"rackproof-agent-{self.owner}"

    def _object(self, kind: str, name: str, **more: Any) -> Manifest:
        labels = {"app.kubernetes.io/name": "rackproof", OWNER: self.owner}
        metadata = {"name": name, "namespace": self.namespace, "labels": labels}
        version = "batch/v1" if kind == "Job" else "v1"
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **more}

    def config_map(self, agent_base64: str) -> Manifest:
        data = {"rackproof-agent.pyz": agent_base64}
        return self._object("ConfigMap", self.config_map_name, binaryData=data)

    def secret(self, name: str, job_uid: str, order: str) -> Manifest:
        """The Job owns it, so it goes with the Job even if the fan-out is killed."""
        secret = self._object("Secret", name, immutable=True, stringData={"order.json": order})
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job_uid}
        secret["metadata"]["ownerReferences"] = [owner]
        return secret

    def job(
        self, name: str, attempt: str, node: Manifest, *, is_joint: bool, seconds: float
    ) -> Manifest:
        job = self._object("Job", name)
        labels = job["metadata"]["labels"]
        labels[ATTEMPT] = attempt
        template = {
            "metadata": {
                "labels": labels,
                "annotations": {
                    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                    "karpenter.sh/do-not-disrupt": "true",
                },
            },
            "spec": self._pod(name, node, is_joint),
        }
        # The Job then keeps the cause of an eviction after its pod is gone.
        disrupted = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}
        job["spec"] = {
            "backoffLimit": 0,
            "podFailurePolicy": {"rules": [disrupted]},
            # These two clear up after a fan-out that was killed.
            "activeDeadlineSeconds": round(seconds),
            "ttlSecondsAfterFinished": 3600,
            "template": _merged(template, self.pods.patch),
        }
        return job

    def _pod(self, name: str, node: Manifest, is_joint: bool) -> Manifest:
        node_name, resources = node["metadata"]["name"], self.pods.resources_on(node)
        pinned = {
            "matchFields": [{"key": "metadata.name", "operator": "In", "values": [node_name]}]
        }
        required = {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pinned]}
        }
        keys = dict.fromkeys(
            [*_GPU_TAINTS, *filter(_GPU.fullmatch, resources), *self.pods.tolerated]
        )
        volumes: dict[str, tuple[str, Manifest]] = {
            "agent": ("/rackproof/agent", {"configMap": {"name": self.config_map_name}}),
            "order": ("/rackproof/order", {"secret": {"secretName": name, "defaultMode": 0o400}}),
            "home": (_HOME, {"hostPath": {"path": _HOME, "type": "DirectoryOrCreate"}}),
            "shared-memory": ("/dev/shm", {"emptyDir": {"medium": "Memory"}}),
        }
        container = {
            "name": CONTAINER,
            "image": self.pods.image,
            "command": [self.pods.python, "/rackproof/agent/rackproof-agent.pyz"],
            "args": ["node-job", "/rackproof/order/order.json"],
            "env": self._variables(),
            "resources": {"limits": resources},
            "securityContext": {
                "privileged": self.pods.privileged,
                "runAsUser": 0,
                # sshd needs the second, which CRI-O does not give unasked.
                "capabilities": {"add": ["IPC_LOCK", "SYS_CHROOT"] if is_joint else ["IPC_LOCK"]},
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [{"name": one, "mountPath": at} for one, (at, _) in volumes.items()],
        }
        return {
            "restartPolicy": "Never",
            "affinity": {"nodeAffinity": required},
            "tolerations": [
                *({"key": key, "operator": "Exists"} for key in keys),
                {"key": "sku", "operator": "Equal", "value": "gpu"},
            ],
            # In a network of its own, a pod would report its virtual port's errors as the node's.
            "hostNetwork": True,
            "dnsPolicy": "ClusterFirstWithHostNet",
            # Where a patch does give it one, tools still print the node's name.
            "hostname": label_from(node_name.split(".")[0], 63),
            # So that the sandbox reaps the processes that a workload orphans.
            "shareProcessNamespace": True,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": on_node.STOP_SECONDS,
            "containers": [container],
            "volumes": [{"name": one, **source} for one, (_, source) in volumes.items()],
        }

    def _variables(self) -> list[Manifest]:
        fields = {
            "RACKPROOF_NODE": "spec.nodeName",
            "RACKPROOF_POD": "metadata.name",
            on_node.ADDRESS: "status.podIP",
        }
        values = {"RACKPROOF_AGENT_HOME": _HOME, launch.IMAGE: self.pods.image}
        if not self.pods.privileged:
            values[sources.UNPRIVILEGED_POD] = "1"
        return [
            *({"name": n, "valueFrom": {"fieldRef": {"fieldPath": f}}} for n, f in fields.items()),
            *({"name": name, "value": value} for name, value in values.items()),
        ]


def _merged(base: Any, patch: Any) -> Any:
    """A list's items are merged where they have the same name, and otherwise added."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: _merged(base.get(key), value) for key, value in patch.items()}
    if not (isinstance(base, list) and isinstance(patch, list)):
        return patch
    merged = list(base)
    places = {
        one["name"]: n for n, one in enumerate(base) if isinstance(one, dict) and "name" in one
    }
    for item in patch:
        if isinstance(item, dict) and (place := places.get(item.get("name"))) is not None:
            merged[place] = _merged(merged[place], item)
        else:
            merged.append(item)
    return merged


def access(namespace: str) -> Iterator[Manifest]:
    """An account with the least role. It can read no Secret and no log, and enter no pod."""
    rules = {
        "Role": [
            ("batch", "jobs", ["create", "list", "deletecollection"]),
            ("", "configmaps", ["create", "delete"]),
            ("", "secrets", ["create"]),
            ("", "pods", ["list"]),
            ("", "events", ["list"]),
        ],
        "ClusterRole": [("", "nodes", ["list"])],
    }
    group, account = "rbac.authorization.k8s.io", {"name": _ACCOUNT, "namespace": namespace}
    yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}
    for kind, own in rules.items():
        metadata = account if kind == "Role" else {"name": f"{_ACCOUNT}-{namespace}"}
        about = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": metadata}
        yield about | {
            "rules": [{"apiGroups": [g], "resources": [r], "verbs": v} for g, r, v in own]
        }
        yield about | {
            "kind": f"{kind}Binding",
            "roleRef": {"apiGroup": group, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", **account}],
        }


def as_yaml(value: Any, indent: str = "") -> str:
    """What follows a key's colon or an item's dash is indented by `indent`."""
    if not value or not isinstance(value, (dict, list)):
        return _scalar(value)
    if isinstance(value, list):
        lines = [f"- {as_yaml(item, indent + '  ')}" for item in value]
    else:
        lines = []
        for key, item in value.items():
            gap = f"\n{indent}  " if item and isinstance(item, (dict, list)) else " "
            lines.append(f"{_scalar(key)}:{gap}{as_yaml(item, indent + '  ')}")
    return f"\n{indent}".join(lines)


def _scalar(value: Any) -> str:
    plain = r"(?!(y|n|yes|no|on|off|true|false|null)$)[a-z/][\w./-]*"
    is_plain = isinstance(value, str) and re.fullmatch(plain, value, re.IGNORECASE | re.ASCII)
    return value if is_plain else json.dumps(value)
