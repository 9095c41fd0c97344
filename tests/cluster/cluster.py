"""Simulated servers that run a plan under the real agent, joined by a stand-in ssh."""

import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import evidence
from evidence.documents.canonical import canonical_json
from rackproof_agent import fan_out
from rackproof_agent.signed_plan import SignedPlan
from tests.agents.node import Node
from tests.cluster.installing import install
from tests.cluster.machine import HARDWARE, Machine
from tests.cluster.stand_in import TOOLS
from tests.portal import ROOT

_REAL_TOOLS = ("dirname", "realpath", "grep", "timeout", "git")
_REAL_PROC = ("stat", "diskstats", "uptime", "cpuinfo", "net/dev", "net/snmp")


class Cluster:
    def __init__(self, folder, driver, hardware, link_layer, faults):
        """`faults` has an entry for each node's name."""
        self.folder, self.out = folder, folder / "runs"
        self.nodes, self.options = {}, []
        for number, (name, own) in enumerate(faults.items(), 1):
            state = {"name": name, "number": number, "hardware": hardware, "faults": own}
            self.nodes[name] = self._build(driver, state | {"link_layer": link_layer})

    def _build(self, driver, state):
        name, hardware = state["name"], HARDWARE[state["hardware"]]
        is_amd = hardware.model.startswith("AMD")
        settings = {"cards": 0 if is_amd else hardware.cards, "first": 100 * state["number"]}
        node = Node(self.folder / name, driver, name, model=hardware.model, **settings)
        (node.root / "proc").unlink()
        node.system({"proc/net/tcp": ""})
        for path in _REAL_PROC:
            (node.root / "proc" / path).symlink_to(Path("/proc", path))
        for tool in _REAL_TOOLS:
            (node.bin / tool).symlink_to(shutil.which(tool))
        (node.folder / "machine.json").write_text(json.dumps(state))
        stand_in = (
            f"PYTHONPATH={ROOT}:{ROOT}/agents exec {sys.executable} -S -m tests.cluster.stand_in"
        )
        for tool in TOOLS:
            node.tool(tool, f'{stand_in} {node.folder} {tool} "$@"')
        node.tool("dcgmi", f'[ "$1" = diag ] || exit 255\n{stand_in} {node.folder} dcgmi "$@"')
        # gpu-burn is built in a folder of its own, beside its compare kernel.
        (built := node.folder / "gpu-burn").mkdir()
        (built / "compare.ptx").touch()
        (node.bin / "gpu_burn").symlink_to((node.bin / "gpu_burn").rename(built / "gpu_burn"))
        for tool in ("amd-smi", "rackproof-agent"):
            (node.bin / tool).unlink()
        node.tool("ssh", f'exec {self.folder}/"$3"/bin/login "$4"')
        environment = shlex.join(f"{key}={value}" for key, value in node.environment.items())
        node.tool("login", f'cd {node.work} && exec env -i {environment} sh -c "$1"')
        install(Machine(node.folder))
        return node

    def run(self, plan):
        """In the turns that `fan-out` makes."""
        document = canonical_json(plan.as_json()).encode()
        (file := self.folder / "plan.json").write_bytes(document)
        agent = ["run-plan", "--plan", file, "--out", self.out, "--idle", 0, "--keep-going"]
        agent += [
            "--digest",
            hashlib.sha256(document).hexdigest(),
            "--approved",
            "--again",
            *self.options,
        ]
        signed = SignedPlan(document)
        alone = [f"--stage={name}" for name in plan.stages if not signed.spans_nodes(name)]
        if alone:
            self._at_once([(node, [*agent, *alone]) for node in self.nodes])
        for stage in filter(signed.spans_nodes, plan.stages):
            for turn in fan_out.turns_of(signed, stage, (), ()):
                jobs = [(job.nodes[0], [*agent, *job.arguments, "--via=ssh"]) for job in turn]
                self._at_once(jobs)

    def _at_once(self, jobs):
        for process in [self.nodes[node].start(*arguments) for node, arguments in jobs]:
            assert process.wait(600) in (0, 1), process.said()
            assert "Traceback" not in process.said(), process.said()

    def pins_of_gpu_burn(self):
        """Gives all nodes one build, from one commit."""
        built = self.folder / "gpu-burn"
        built.mkdir()
        (built / "compare.ptx").touch()
        (built / "gpu_burn").write_text('#!/bin/sh\nexec "$HOME/gpu-burn/gpu_burn" "$@"\n')
        (built / "gpu_burn").chmod(0o755)
        git = ["git", "-C", built, "-c", "user.name=T", "-c", "user.email=t@example.org"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Build"]):
            subprocess.run([*git, *arguments], check=True)
        for node in self.nodes.values():
            (node.bin / "gpu_burn").unlink()
            (node.bin / "gpu_burn").symlink_to(built / "gpu_burn")
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        digest = hashlib.sha256((built / "gpu_burn").read_bytes()).hexdigest()
        return {"gpu_burn.sha256": digest, "gpu_burn.revision": commit}

    def check(self, plan, baseline=None):
        return evidence.check(plan, self.out, baseline=baseline)

    def close(self):
        for node in self.nodes.values():
            node.close()


def unmet(evaluation):
    """What did not pass, and why."""
    return {
        one.id: [one.verdict, *(lack.message for lack in one.missing), *one.failed]
        for one in evaluation.requirements
        if one.verdict not in ("pass", "info")
    }
