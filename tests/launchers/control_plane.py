"""A real Kubernetes control plane on the loopback, with RBAC. It has no kubelet: see `kubelet`."""

import json
import secrets
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack, contextmanager
from functools import cached_property

from tests.deployment.stack import free_port
from tests.launchers.machines import program
from tests.portal import eventually


class Api:
    """As the cluster's administrator."""

    def __init__(self, folder):
        self.folder, self.port, self.token = folder, free_port(), secrets.token_hex()
        self.url, self._ca = f"https://127.0.0.1:{self.port}", folder / "apiserver.crt"
        self.settings = self.settings_for("admin", self.token, "default")

    def settings_for(self, name, token, namespace):
        """Writes a kubeconfig."""
        cluster = {"server": self.url, "certificate-authority": str(self._ca)}
        context = {"cluster": "test", "user": name, "namespace": namespace}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        (path := self.folder / f"{name}.kubeconfig").write_text(json.dumps(document))
        return path

    @cached_property
    def _opener(self):
        trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self._ca))
        return urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)

    def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with self._opener.open(request, timeout=60) as response:
            content = response.read()
        return json.loads(content) if content.startswith(b"{") else content

    def items(self, path):
        return self.call("GET", path)["items"]

    def answers(self, path):
        try:
            return bool(self.call("GET", path))
        except OSError:
            return False

    def kubectl(self, *arguments, text=""):
        own = (f"--kubeconfig={self.settings}", f"--cache-dir={self.folder}/cache")
        command = [program("kubectl"), *own, *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def add_node(self, name, offered, taints=()):
        capacity = {"cpu": "8", "memory": "64Gi", "pods": "10", **offered}
        status = {"capacity": capacity, "allocatable": capacity}
        spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
        node = {"metadata": {"name": name}, "spec": spec, "status": status}
        self.call("POST", "/api/v1/nodes", node)


@contextmanager
def control_plane(folder):
    api, (client, peer) = Api(folder), (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{api.token},admin,admin,system:masters\n")
    key = folder / "accounts.key"
    subprocess.run([program("openssl"), "genrsa", "-out", key], check=True, capture_output=True)
    follower = (f"--kubeconfig={api.settings}", "--leader-elect=false", "--secure-port=0")
    with ExitStack() as stack:

        def start(name, *arguments):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            # Nothing of this machine's environment, such as a proxy, applies.
            environment = {"HOME": str(folder), "GOGC": "400"}
            process = subprocess.Popen(
                [program(name), *arguments], env=environment, stdout=log, stderr=log
            )
            stack.callback(process.wait)
            stack.callback(process.kill)

        start(
            *("etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync"),
            *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
        )
        start(
            *("kube-apiserver", f"--etcd-servers={client}", f"--cert-dir={folder}"),
            *("--bind-address=127.0.0.1", f"--secure-port={api.port}"),
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--service-cluster-ip-range=127.1.0.0/24", "--allow-privileged"),
            *("--authorization-mode=RBAC", f"--token-auth-file={folder}/tokens"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            f"--service-account-issuer={api.url}",
            # With no kubelet, a node would stay tainted as not ready.
            "--disable-admission-plugins=TaintNodesByCondition",
            # Strict clusters have it, and it asks more of whoever names an owner.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        )
        eventually(lambda: api.answers("/readyz"), "the API server", 300)
        start("kube-scheduler", *follower)
        controllers = "--controllers=job,garbagecollector,serviceaccount"
        start("kube-controller-manager", *follower, controllers)
        eventually(
            lambda: api.answers("/api/v1/namespaces/default/serviceaccounts/default"), "them", 300
        )
        yield api
