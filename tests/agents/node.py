"""A simulated node: the real agent and nvidia-ml-py, a stand-in driver, and scripts for tools."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.portal import ROOT, eventually

#: CI also runs these tests with the oldest Python that the agent supports.
PYTHON = os.environ.get("AGENT_PYTHON", sys.executable)
BOOT = "[    0.000000] Linux version 6.8.0-45-generic\n[    1.500000] pci 0000:18:00.0: enabled\n"
XID = "[ 9000.100000] NVRM: Xid (PCI:0000:1b:00): 79, pid=1, GPU has fallen off the bus.\n"
_EVERYDAY = ("sh", "bash", "cat", "sleep", "touch", "echo", "true", "false", "env", "seq", "head")


def build_driver(folder, *flags):
    folder.mkdir(parents=True, exist_ok=True)
    source = Path(__file__).with_name("nvml_stand_in.c")
    target = folder / "libnvidia-ml.so.1"
    subprocess.run(["gcc", "-shared", "-fPIC", "-O1", *flags, "-o", target, source], check=True)
    return folder


class Node:
    """It has only the tools that a test gives it, so it asks no real hardware."""

    def __init__(self, folder, driver, name="n1", **settings):
        self.folder, self.name = folder, name
        self.work, self.bin, self.events = folder / "work", folder / "bin", folder / "events"
        self.out, self.kernel = folder / "out", folder / "kernel"
        #: The agent looks here for sys/, proc/ and usr/sbin/. Only proc/ is this machine's.
        self.root = folder / "root"
        for one in (self.work, self.bin, self.events, self.root):
            one.mkdir(parents=True)
        (self.root / "proc").symlink_to("/proc")
        for tool in _EVERYDAY:
            (self.bin / tool).symlink_to(shutil.which(tool))
        for tool in ("journalctl", "dmidecode", "ipmitool", "ibstat", "ip", "amd-smi"):
            self.tool(tool, "echo 'Permission denied' >&2; exit 1")
        self.kernel.write_text(BOOT)
        self.tool("dmesg", f"cat {self.kernel}")
        self.command = [PYTHON, "-m", "rackproof_agent"]
        self.tool("rackproof-agent", f'exec {PYTHON} -m rackproof_agent "$@"')
        self.environment = {
            "PATH": str(self.bin),
            "HOME": str(folder),
            "PYTHONPATH": str(ROOT / "agents"),
            "LD_LIBRARY_PATH": str(driver),
            "RACKPROOF_NODE": name,
            "RACKPROOF_SYSTEM_ROOT": str(self.root),
            "STAND_IN_EVENTS": str(self.events),
            **{f"STAND_IN_{key.upper()}": str(value) for key, value in settings.items()},
        }
        self._started = []

    def tool(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def system(self, files):
        """Writes simulated files, such as `sys/block/sda/size`."""
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(f"{text}\n")

    def start(self, *arguments):
        log = self.folder / f"agent-{len(self._started)}"
        with log.with_suffix(".out").open("wb") as out, log.with_suffix(".err").open("wb") as err:
            process = subprocess.Popen(
                [*self.command, *map(str, arguments)],
                env=self.environment,
                cwd=self.work,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                # A job in the background inherits a Ctrl-C that is ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.printed = lambda: log.with_suffix(".out").read_text(errors="replace")
        process.said = lambda: log.with_suffix(".err").read_text(errors="replace")
        self._started.append(process)
        return process

    def agent(self, *arguments, status=0):
        process = self.start(*arguments)
        assert process.wait(180) == status, process.said()
        assert "Traceback" not in process.said(), process.said()
        return process

    def run_arguments(self, script, *flags):
        usual = ("--stage", "load", "--out", self.out, "--idle", "0")
        return ("run", *usual, *flags, "--", "sh", "-c", script)

    def run(self, script, *flags, status=0):
        """Returns the run's folder."""
        self.last = self.agent(*self.run_arguments(script, *flags), status=status)
        return Path(self.last.said().partition("recorded in ")[2].splitlines()[0])

    def start_run(self, script, *flags):
        """Returns once the script has printed `begun`."""
        process = self.start(*self.run_arguments(script, *flags))
        eventually(lambda: "begun" in process.printed() or process.poll() is not None, "the run")
        assert process.poll() is None, process.said()
        return process

    def after_a_sample(self):
        """A script that returns once the cards have been sampled again."""
        size = f"cat {self.out}/*/telemetry/gpu-*"
        wait = f'was=$({size} | cksum); while [ "$was" = "$({size} | cksum)" ]; do sleep .1; done'
        if not (self.bin / "cksum").exists():
            (self.bin / "cksum").symlink_to(shutil.which("cksum"))
        return f"{{ {wait}; {wait}; }} 2>{os.devnull}"

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()


def read(path):
    return json.loads(path.read_text())
