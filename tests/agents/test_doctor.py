"""`doctor`, on a simulated node whose tools are scripts and small programs built here."""

import json
import os
import shutil
import subprocess

import pytest

from rackproof_agent import installing, runnable
from rackproof_agent.programs import Program, started_by
from tests.agents.test_run_plan import signed

PLAN = """\
title: One node
system: {nodes: [n1], gpus_per_node: 8}
stages:
  load: {command: COMMAND}
requirements:
  - {id: R, stage: load, metric: METRIC, statistic: count, at_least: 1, source: specification}
"""


def doctor(node, command, metric="gpu.uuid", status=1):
    signed(node, PLAN.replace("COMMAND", json.dumps(command)).replace("METRIC", metric))
    return node.agent("doctor", "--plan", node.folder / "plan.json", status=status).printed()


def build(target, *flags, source="int main() {}"):
    subprocess.run(["gcc", "-xc", "-", "-o", target, *flags], input=source.encode(), check=True)


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("A=1 a -x 2>&1 | b >log && c <in; d &\n# e\n(f) || { g; }", "a b c d f g"),
        ("timeout -k 5 -s INT 1.5h env -u X Y=1 nice -n 5 a b", "timeout env nice a"),
        ('timeout "$LIMIT" a; "$TOOL" b; sudo -n $TOOL c', "timeout a sudo"),
        ("for n in x y $(a 0 7); do b $((n + (1))) & done; wait", "a b"),
        ("for ((n = 0; n < 8; n++)); do if ! a; then b; else exit 1; fi; done", "a b"),
        ('a | while read -r x y; do b --name="$x" \\\n  --y="it\'s `c`"; done', "a c b"),
        ('cd "$(a "$(command -v b)")" && c \'$(NF-1); x\' "y; z"', "a c"),
        ("a >f <<END | b\nx: y\n- z\nEND\nc f", "a b c"),
        ("go() { a; }; list=(x y); case $1 in x|y) b;; *) go;; esac; c", "a b c"),
        ("srun -N 2 -p gpu --overlap --mpi=pmix --ntasks-per-node 8 a -b 8", "srun a"),
        ("srun --some-flag all_reduce_perf -b 8", "srun all_reduce_perf"),
        ("srun --container-image=x a", "srun"),
        ("mpirun -np 16 --mca btl self -x A=1 --oversubscribe bash -c 'a | b'", "mpirun bash a b"),
        ("rackproof-agent each-rank -- env A=1 a; rackproof-agent inventory", "env a"),
        ("a 'unclosed", "a"),
    ],
)
def test_programs_are_found_wherever_the_shell_would_start_them(command, names):
    assert [program.name for program in started_by(command)] == names.split()


def test_it_says_how_to_get_each_missing_tool(node):
    names = "dcgmi gpu_burn nvbandwidth all_reduce_perf ib_write_bw fio stream stream_c.exe rvs"
    names += " TransferBench rocblas-bench hip-stream srun mpirun vllm"

    printed = doctor(node, " | ".join(names.split()), "disk.media_errors")

    for name in (*names.split(), "lldpctl", "lspci"):
        assert f" {name} is not installed, or not on the PATH. To get it: " in printed
    assert "NVIDIA/nccl-tests with `make MPI=1" in printed
    assert "`apt install fio` (Debian, Ubuntu) or `dnf install fio` (RHEL)" in printed
    assert "R needs disk.media_errors, but this node has no such part" in printed
    assert "rccl-tests with `make MPI=1" in installing.how_to_get("alltoall_perf", "AMD")


def test_it_catches_tools_that_are_present_but_cannot_run_and_starts_none(node):
    (node.bin / "ldd").symlink_to(shutil.which("ldd"))
    starts = 'int creat(char *, int); int main() { creat("ran", 0600); }'
    build(node.work / "libgone.so", "-shared", source="")
    build(node.bin / "linked", "-Wl,--no-as-needed", f"-L{node.work}", "-lgone")
    build(node.bin / "loaded", "-Wl,--dynamic-linker=/gone/ld.so")
    build(node.bin / "all_reduce_perf", source=starts)
    sound = (node.bin / "all_reduce_perf").read_bytes()
    for name, content, mode in [
        ("foreign", sound[:18] + b"\x15\0" + sound[20:], 0o755),
        ("closed", sound, 0o644),
        ("script", b"#!/usr/bin/env python0\n", 0o755),
    ]:
        (node.bin / name).write_bytes(content)
        (node.bin / name).chmod(mode)
    node.tool(
        "nvidia-smi", "echo Failed to initialize NVML: Driver/library version mismatch; exit 18"
    )
    node.tool(
        "dcgmi", "echo 'Error: Unable to connect to host engine. Host engine gone.'; exit 255"
    )
    node.tool("mpirun", "touch ran")

    printed = doctor(node, "linked; loaded; foreign; closed; script; dcgmi; mpirun all_reduce_perf")

    lacking = "".join(line for line in printed.splitlines() if "LACKING" in line)
    for words in (
        "linked cannot run: it needs libgone.so",
        "loaded cannot run: its loader, /gone/ld.so",
        "foreign cannot run: it is built for ppc64le",
        "closed is not executable",
        "script cannot run: its interpreter, python0",
        "dcgmi cannot run: Unable to connect to host engine. Start it",
        "all_reduce_perf is built without MPI",
    ):
        assert words in lacking
    assert "nvidia-smi cannot run: Failed to initialize NVML: Driver/library version" in printed
    doctor(node, "all_reduce_perf", status=0)
    assert not (node.work / "ran").exists()


def test_a_program_that_the_command_may_bring_is_only_noted(node):
    printed = doctor(node, "cd build && ./bench; module load cuda; gpu_burn 60", status=0)

    assert printed.count("unless its command sees to it") == 2


def test_a_requirement_lacks_what_its_tool_does_not_answer(node):
    assert "but ipmitool fails" in doctor(node, "true", "sel.event")

    node.tool("ipmitool", "echo SEL has no entries >&2")

    doctor(node, "true", "sel.event", status=0)


def test_a_program_that_needs_root_is_caught_unless_it_is_under_sudo(node, monkeypatch):
    monkeypatch.setenv("PATH", str(node.bin))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)

    assert runnable.fault_of_program(Program("dmidecode"), "") == "dmidecode needs root."
    assert runnable.fault_of_program(started_by("sudo -n dmidecode")[1], "") is None
