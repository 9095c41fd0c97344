"""The launcher that `fan-out`'s options ask for."""

from __future__ import annotations

import hashlib
import random
import shlex
import signal
import socket
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rackproof_agent.files import read_json
from rackproof_agent.home import Home
from rackproof_agent.launchers import Job, Launcher, manifests
from rackproof_agent.launchers.kubectl import Kubectl
from rackproof_agent.launchers.kubernetes import Kubernetes
from rackproof_agent.launchers.node_tokens import NodeTokens
from rackproof_agent.launchers.orders import Orders
from rackproof_agent.launchers.shares import ShareLauncher
from rackproof_agent.launchers.slurm import Slurm
from rackproof_agent.launchers.ssh import Ssh
from rackproof_agent.messages import AgentError, say
from rackproof_agent.signed_plan import SignedPlan

#: Below Kubernetes' node ports, and those that Linux hands out.
_PORTS = range(20_000, 30_000)
_CONNECTIONS = 16


@contextmanager
def opened(
    home: Home, options: Namespace, records: Path, plan: SignedPlan, nodes: Sequence[str]
) -> Iterator[Launcher]:
    """Whatever the launcher puts on the cluster is removed when the block ends."""
    if options.via == "slurm":
        yield Slurm(options.sbatch, records, options.queue_wait, options.plan, options.out)
        return
    records.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                earlier = signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, earlier)
        launcher = _over_ssh if options.via == "ssh" else _on_kubernetes
        yield launcher(home, options, records, plan, nodes, stack)


def _over_ssh(
    home: Home,
    options: Namespace,
    records: Path,
    plan: SignedPlan,
    nodes: Sequence[str],
    stack: ExitStack,
) -> Launcher:
    if home.enrolment and options.out:
        raise AgentError("This machine is enrolled, so the runs go to the portal. Leave out --out.")
    if not home.enrolment and not options.out:
        raise AgentError("With no portal, name a folder here for the nodes' runs: --out DIR.")
    python, connections = options.python or "python3", options.connections or _CONNECTIONS
    ssh = Ssh(_words(options.ssh), python, connections, records, options.queue_wait)
    document = options.plan.read_bytes().decode() if options.plan else ""
    orders = _orders(home, options, plan, nodes, document)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        stack.callback(ssh.fetch_runs, nodes, document, options.out)
    stack.callback(ssh.close)
    return ShareLauncher(ssh, orders)


def _on_kubernetes(
    home: Home,
    options: Namespace,
    records: Path,
    plan: SignedPlan,
    nodes: Sequence[str],
    stack: ExitStack,
) -> Launcher:
    if not home.enrolment:
        raise AgentError("A pod sends its runs to the portal, so enrol this machine first.")
    cluster = _kubernetes(home, options, records)
    cluster.require_nodes(nodes)
    orders = _orders(home, options, plan, nodes, document="")
    stack.callback(_saying_what_is_left, cluster.close)
    cluster.open()
    if not options.privileged:
        say(
            "The pods are not privileged, so they may not read the kernel log, the BMC, disks' "
            "health, memory modules or cables. What rests on these needs --privileged."
        )
    return ShareLauncher(cluster, orders)


def _saying_what_is_left(close: Callable[[], None]) -> None:
    try:
        close()
    except AgentError as error:
        raise AgentError(f"{error} The next fan-out removes what this one has left.") from None


def _orders(
    home: Home, options: Namespace, plan: SignedPlan, nodes: Sequence[str], document: str
) -> Orders:
    tokens = NodeTokens(home, home.enrolment, options.wait) if home.enrolment else None
    if tokens:
        # The code will have expired when other stages, or a schedule's rounds, are run.
        tokens.enrol(nodes, [node for stage in plan.stages for node in plan.delivered(stage)])
    port = options.port or random.choice(_PORTS)
    return Orders(tokens, document, dict(options.env), port, options.queue_wait)


def _kubernetes(home: Home, options: Namespace, records: Path) -> Kubernetes:
    if not options.image:
        raise AgentError("Name the pods' image, which has the plan's programs: --image.")
    patch = read_json(options.pod_patch) if options.pod_patch else {}
    if not isinstance(patch, dict) or not all(
        key in ("metadata", "spec") and isinstance(part, dict) for key, part in patch.items()
    ):
        raise AgentError(f"{options.pod_patch} must be a JSON file with `metadata` or `spec`.")
    pods = manifests.PodSettings(
        image=options.image,
        python=options.python or "python3",
        privileged=options.privileged,
        resources=dict(options.resource),
        tolerated=options.tolerate,
        patch=patch,
    )
    kubectl = Kubectl(_words(options.kubectl), options.namespace)
    # One fan-out at a time uses a home, so whatever else bears this label is left over.
    owner = hashlib.sha256(f"{socket.gethostname()} {home.folder!a}".encode()).hexdigest()[:12]
    objects = manifests.Manifests(kubectl.namespace, owner, pods)
    return Kubernetes(kubectl, objects, records, options.queue_wait)


def print_role(options: Namespace) -> None:
    namespace = Kubectl(_words(options.kubectl), options.namespace).namespace
    for one in manifests.access(namespace):
        print(f"---\n{manifests.as_yaml(one)}")


def print_manifests(home: Home, options: Namespace, plan: SignedPlan, jobs: Sequence[Job]) -> None:
    firsts: dict[str, Job] = {}
    for job in jobs:
        firsts.setdefault(job.stage, job)
    examples = list(_kubernetes(home, options, home.folder).examples(list(firsts.values()), plan))
    print_role(options)
    print("# The rest is for reading. fan-out makes it, and fills in what stands in brackets.")
    for one in examples:
        print(f"---\n{manifests.as_yaml(one)}")


def _words(options: Sequence[str]) -> list[str]:
    try:
        return [word for option in options for word in shlex.split(option)]
    except ValueError as error:
        raise AgentError(f"An option for ssh or kubectl cannot be read: {error}.") from None
