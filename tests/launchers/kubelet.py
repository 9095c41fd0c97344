"""Stands in for the kubelets and a container runtime: runs each scheduled pod as a process.

A volume is a folder, whose path replaces the mount's in the pod's command and variables. The image
is the simulated node's own programs. Resources, capabilities and namespaces are not enforced.
"""

import base64
import subprocess
import threading
from datetime import UTC, datetime
from urllib.error import HTTPError

from tests.launchers.machines import address_of, with_bytecode

IMAGE = "registry.example/tests@sha256:" + "1" * 64


class Kubelet:
    def __init__(self, api, nodes):
        """`nodes` has a simulated node for each Kubernetes name."""
        self._api, self._nodes = api, nodes
        self._processes, self._told, self._reported = {}, set(), {}
        #: Each pod that was started.
        self.started = []
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def close(self):
        self._over.set()
        self._thread.join()
        for process in self._processes.values():
            process.terminate()
            process.wait()

    def _work(self):
        while not self._over.wait(0.5):
            for pod in self._api.items("/api/v1/pods"):
                if pod["spec"].get("nodeName") in self._nodes:
                    try:
                        self._sync(pod)
                    except HTTPError as error:
                        # Its Secret is not there yet, or the pod no longer.
                        assert error.code == 404, error.read()  # noqa: PT017

    def _sync(self, pod):
        uid, is_deleted = pod["metadata"]["uid"], "deletionTimestamp" in pod["metadata"]
        (container,) = pod["spec"]["containers"]
        if uid not in self._processes and not is_deleted:
            if container["image"] != IMAGE:
                waiting = {"reason": "ErrImagePull", "message": "manifest unknown"}
                self._report(pod, "Pending", {"waiting": waiting})
                return
            self._processes[uid] = self._start(pod, container)
            self.started.append(pod)
        process = self._processes.get(uid)
        if process and process.poll() is None:
            self._report(pod, "Running", {"running": {}})
            if is_deleted and uid not in self._told:
                self._told.add(uid)
                process.terminate()
            return
        if process:
            ended = {"exitCode": process.returncode, "startedAt": f"{datetime.now(UTC):%FT%TZ}"}
            if process.returncode and container["terminationMessagePolicy"] != "File":
                ended["message"] = (self._folder(pod) / "log").read_text()[-2048:]
            self._report(
                pod, "Failed" if process.returncode else "Succeeded", {"terminated": ended}
            )
        if is_deleted:
            self._api.call("DELETE", f"{_path('pods', pod)}?gracePeriodSeconds=0")

    def _report(self, pod, phase, state):
        if self._reported.get(pod["metadata"]["uid"]) != phase:
            (container,) = pod["spec"]["containers"]
            own = {"name": container["name"], "image": container["image"], "state": state}
            status = {"phase": phase, "podIP": self._address(pod), "containerStatuses": [own]}
            self._api.call("PATCH", f"{_path('pods', pod)}/status", {"status": status})
            self._reported[pod["metadata"]["uid"]] = phase

    def _address(self, pod):
        return address_of(list(self._nodes).index(pod["spec"]["nodeName"]) + 1)

    def _folder(self, pod):
        return self._nodes[pod["spec"]["nodeName"]].folder / "pods" / pod["metadata"]["name"]

    def _start(self, pod, container):
        node = self._nodes[pod["spec"]["nodeName"]]
        volumes = {one["name"]: self._volume(pod, node, one) for one in pod["spec"]["volumes"]}
        fields = {
            "spec.nodeName": pod["spec"]["nodeName"],
            "metadata.name": pod["metadata"]["name"],
            "status.podIP": self._address(pod),
        }

        def mounted(text):
            for mount in container["volumeMounts"]:
                if text.startswith(mount["mountPath"]):
                    return str(volumes[mount["name"]]) + text.removeprefix(mount["mountPath"])
            return text

        variables = {
            one["name"]: mounted(
                one.get("value") or fields[one["valueFrom"]["fieldRef"]["fieldPath"]]
            )
            for one in container["env"]
        }
        with (self._folder(pod) / "log").open("w") as log:
            return subprocess.Popen(
                [mounted(word) for word in (*container["command"], *container["args"])],
                env=node.environment | variables,
                cwd=node.work,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _volume(self, pod, node, volume):
        folder, files = self._folder(pod) / volume["name"], {}
        if "hostPath" in volume:
            folder = node.folder / "host" / volume["hostPath"]["path"].lstrip("/")
        elif "secret" in volume:
            files = self._api.call("GET", _path("secrets", pod, volume["secret"]["secretName"]))[
                "data"
            ]
        elif "configMap" in volume:
            files = self._api.call("GET", _path("configmaps", pod, volume["configMap"]["name"]))[
                "binaryData"
            ]
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            raw = base64.b64decode(content)
            (folder / name).write_bytes(with_bytecode(raw) if name.endswith(".pyz") else raw)
        return folder


def _path(kind, pod, name=None):
    about = pod["metadata"]
    return f"/api/v1/namespaces/{about['namespace']}/{kind}/{name or about['name']}"
