"""Stand-ins for the tests that both vendors' servers run, and for workloads."""

import json
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime

from tests.cluster.host_reports import disks
from tests.cluster.nvidia_tools import option

_RULE = "-" * 87


def mpirun(machine, arguments):
    """With MPI, one process prints for all the ranks. Without it, each is alone."""
    command = arguments[len(arguments) - arguments[::-1].index("-x") + 1 :]
    if machine.has("built without mpi"):
        return max(subprocess.call(command) for _ in range(int(option(arguments, "-np"))))
    return subprocess.call(command, env={**os.environ, "SLOTS": option(arguments, "--host")})


def all_reduce_perf(machine, arguments):
    def size_of(text):
        return int(text.rstrip("G")) * (2**30 if text.endswith("G") else 1)

    slots = os.environ.get("SLOTS", f"localhost:{option(arguments, '-g')}").split(",")
    hosts = [(machine.neighbour(host), int(n)) for host, n in (s.split(":") for s in slots)]
    ranks = [
        (host, n, card) for host, count in hosts for n, card in enumerate(host.visible()[:count])
    ]
    size, largest = (size_of(option(arguments, name)) for name in ("-b", "-e"))
    scope = "within" if len(hosts) == 1 else "across"
    peak = machine.hardware.all_reduce * min(host.has(scope, usual=1) for host, _ in hosts)
    wrong = max(host.has("wrong", scope, usual=0) for host, _ in hosts)
    print(
        f"# nThread 1 nGpus {option(arguments, '-g')} minBytes {size} maxBytes {largest} step: "
        "2(factor) warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0\n"
        "#\n# Using devices"
    )
    for rank, (host, device, card) in enumerate(ranks):
        print(
            f"#  Rank {rank:2} Group  0 Pid {os.getpid():6} on {host.name:>10} device {device:2} "
            f"[{host.bus(card)[:-2]}] {host.hardware.model}"
        )
    print(f"#\n#{'out-of-place':>74}{'in-place':>31}")
    print(
        "#       size         count      type   redop    root"
        + "     time   algbw   busbw #wrong" * 2
    )
    sys.stdout.flush()
    if int(option(arguments, "-n", 20)) > 10**5:
        time.sleep(3600)  # such a run is ended by `timeout`
    rates, factor = [], 2 * (len(ranks) - 1) / len(ranks)
    while size <= largest:
        row = f"{size:12} {size // 4:13}     float     sum      -1"
        for _ in ("out of place", "in place"):
            microseconds = 38 + size * factor / machine.rate(peak, "none") / 1000
            rates.append(size / microseconds / 1000 * factor)
            row += (
                f" {microseconds:8.1f} {size / microseconds / 1000:7.2f} {rates[-1]:7.2f} {wrong:6}"
            )
        print(row)
        size *= 2
    print(f"# Out of bounds values : {wrong} {'FAILED' if wrong else 'OK'}")
    print(f"# Avg bus bandwidth    : {sum(rates) / len(rates):.3f} \n#")
    return int(wrong > 0)


def ib_write_bw(machine, arguments):
    """The two ends meet through a file, so that simulated nodes share no TCP port."""
    port = next(one for one in machine.ports() if one["device"] == option(arguments, "-d"))
    meeting, is_server = f"listening-{option(arguments, '-p')}", arguments[-2] == "-p"
    if not port["is_up"]:
        print(" Port number 1 state is Down\n Couldn't set the link layer", file=sys.stderr)
        return 1
    if is_server:
        (machine.folder / meeting).write_text(json.dumps(port))
        with (machine.folder / "root/proc/net/tcp").open("a") as table:
            table.write(f"0: 00000000:{int(option(arguments, '-p')):04X} 00000000:0000 0A 0\n")
        os.execvp("sleep", ["sleep", "600"])
    server = machine.neighbour(arguments[-1])
    if not (server.folder / meeting).exists():
        print(f"Couldn't connect to {arguments[-1]}:{option(arguments, '-p')}", file=sys.stderr)
        print("Unable to open file descriptor for socket connection", file=sys.stderr)
        return 1
    far = json.loads((server.folder / meeting).read_text())
    (server.folder / meeting).unlink()
    is_near_its_card = "--use_cuda=0" not in arguments or machine.visible() == [port["number"]]
    gbits = min(port["gbits"], far["gbits"]) * (0.98 if is_near_its_card else 0.3)
    both = "-b" in arguments
    print(_RULE, f"{'RDMA_Write' + ' Bidirectional' * both + ' BW Test':^60}", sep="\n")
    print(
        f" Dual-port       : OFF\t\tDevice         : {port['device']}\n"
        f" Number of qps   : 1\n{_RULE}"
    )
    for side, host, end in (("local", machine, port), ("remote", server, far)):
        print(f" {side} address: LID {end['lid']:#06x} QPN 0x0047 PSN {random.getrandbits(24):#x}")
        if end["link_layer"] == "Ethernet":
            print(f" GID: {'00:' * 10}255:255:10:{end['number']:02}:00:{host.number:02}")
    print(_RULE)
    print(" #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]")
    for size in (
        [2**n for n in range(1, 24)] if "-a" in arguments else [int(option(arguments, "-s"))]
    ):
        rate = machine.rate(gbits * (1 + both), "rdma", port["device"]) * size / (size + 9000)
        print(f" {size:<10} 5000             {rate:<18.2f} {rate:<18.2f} {rate * 125 / size:.6f}")
    print(_RULE)
    return 0


def stream(machine, arguments):
    print("STREAM version $Revision: 5.10 $")
    print("Function    Best Rate MB/s  Avg time     Min time     Max time")
    for kernel in ("Copy:", "Scale:", "Add:", "Triad:"):
        print(
            f"{kernel:<11}{machine.rate(410000, 'stream'):12.1f}"
            "     0.040100     0.039940     0.040300"
        )
    if machine.has("stream wrong"):
        print("Failed Validation on array a[], AvgRelAbsErr > epsilon (1.000000e-13)")
    else:
        print("Solution Validates: avg error less than 1.000000e-13 on all three arrays")
    return 0


def fio(machine, arguments):
    given = dict(word.lstrip("-").partition("=")[::2] for word in arguments)
    disk = given["filename"].removeprefix("/dev/")
    assert "readonly" in given
    kib = int(machine.rate(2e6 if "Boot" in disks(machine)[disk] else 6.6e6, "read", disk))
    job = {
        "jobname": given["name"],
        "groupid": 0,
        "error": machine.has("unreadable", disk, usual=0),
    }
    job |= {"desc": given["description"], "job options": given}
    job["read"] = {"io_bytes": kib * 1024, "bw": kib, "iops": kib / 1024, "runtime": 100}
    report = {"fio version": "fio-3.36", "timestamp": int(time.time()), "jobs": [job]}
    print(json.dumps(report, indent=2))
    if job["error"]:
        print(f"fio: io_u error on file /dev/{disk}: Input/output error", file=sys.stderr)
    return int(job["error"] > 0)


def vllm(machine, arguments):
    """Without a rate it sends all requests at once, and most of them wait."""
    rate, requests = (
        float(option(arguments, "--request-rate", "inf")),
        option(arguments, "--num-prompts"),
    )
    rows = {
        "Successful requests": requests,
        "Failed requests": 0,
        "Output token throughput (tok/s)": f"{machine.rate(2040, 'none'):.2f}",
        "P99 TTFT (ms)": f"{machine.rate(180 if rate < 50 else 60000, 'none'):.2f}",
        "P99 ITL (ms)": f"{machine.rate(21, 'none'):.2f}",
    }
    print(f"{' Serving Benchmark Result ':=^50}")
    print(*(f"{name + ':':<41}{value}" for name, value in rows.items()), "=" * 50, sep="\n")
    return 0


def train(machine, arguments):
    """A job's log, as Megatron-DeepSpeed writes it."""
    steps, pause, milliseconds = int(arguments[0]), float(arguments[1]), float(arguments[2])
    subprocess.check_call(["rackproof-agent", "mark", "first-useful-step"])
    for step in range(1, steps + 1):
        time.sleep(pause)
        print(
            f" [{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}] iteration {step:8}/{steps:8} | "
            f"elapsed time per iteration (ms): {machine.rate(milliseconds, 'none'):.1f} | "
            f"tokens per gpu per second (tgs): {machine.rate(20000, 'none'):.1f} | "
            f"lm loss: {2 + 1 / step:.6E} |",
            flush=True,
        )
    return 0
