"""Stand-ins for AMD's tests, which number the cards as HIP does."""

import re
import sys
import time
from pathlib import Path

from tests.cluster.machine import uptime
from tests.cluster.nvidia_tools import option


def rvs(machine, arguments):
    def log(message):
        print(f"[RESULT] [{uptime():13.6f}] {message}", flush=True)

    cards, path = machine.visible(), option(arguments, "-c")
    name, module, result = (
        ("action_1", "mem", "PASS") if "/mem.conf" in path else ("load", "gst", "PASS")
    )
    log(f"Action name :{name}")
    log(f"Module name :{module}")
    if module == "mem":
        for pattern, card in ((pattern, card) for pattern in (1, 2) for card in cards):
            is_bad = pattern == 2 and machine.has("bad memory", card)
            log(f"[{name}] mem Test {pattern} : {'FAIL' if is_bad else 'PASS'}")
            result = "FAIL" if is_bad else result
    else:
        names = {card: f"[{name}] [GPU:: {machine.driver_id(card)}]" for card in cards}
        for message in ("Start of GPU ramp up", "GFLOPS 53687", "End of GPU ramp up"):
            for card in cards:
                log(f"{names[card]} {message}")
        for _ in range(int(re.search(r"duration: (\d+)", Path(path).read_text())[1]) // 500):
            time.sleep(0.5)
            for card in cards:
                log(f"{names[card]} GFLOPS {machine.rate(110000, 'compute', card):.0f}")
                if machine.has("wrong", card):  # which changes no verdict of RVS's own
                    log(f"{names[card]} self-check error 0.0000412500")
        for card in cards:
            log(f"{names[card]} GFLOPS 110400 Target GFLOPS: 0 met: TRUE")
    _summary(machine, f"| {name:<33}| {module.upper():<15}| {result:<16}|")
    return 0


def _summary(machine, result):
    thin, thick = (f"+{line * 69}+" for line in "-=")

    def row(left, right):
        print(f"| {left:<33}| {right:<33}|")

    print(thick, f"|{'ROCm Validation Suite (RVS) Summary':^69}|", thick, sep="\n")
    row("GPUs", len(machine.cards))
    for left in machine.cards[::2]:
        print(thin)
        row(*(f"{machine.hardware.model} - {machine.driver_id(n)}" for n in (left, left + 1)))
        row(
            *(
                f"{n} - {2 + machine.visible().index(n)} - {machine.bus(n)}"
                for n in (left, left + 1)
            )
        )
    heading = f"| {'Action Name':<33}| {'Module':<15}| {'Result':<16}|"
    print(thick, heading, thick, result, thin, sep="\n")


def hip_stream(machine, arguments):
    card = machine.visible()[0]
    print("BabelStream\nVersion: 5.0\nImplementation: HIP")
    print(f"Running kernels {arguments[1]} times\nPrecision: double")
    print(f"Using HIP device {machine.hardware.model}")
    print("Function    MBytes/sec  Min (sec)   Max         Average")
    usual = {"Copy": 4.3e6, "Mul": 4.23e6, "Add": 4.05e6, "Triad": 4.1e6, "Dot": 3.9e6}
    for kernel, rate in usual.items():
        print(
            f"{kernel:<12}{machine.rate(rate, kernel, card):<12.3f}0.00100     0.00104     0.00102"
        )
    return 0


def rocblas_bench(machine, arguments):
    card, shape = machine.visible()[0], [option(arguments, name) for name in ("-m", "-n", "-k")]
    rate = machine.rate(100000 if shape[0] == "4000" else 159000, "gemm", shape[0], card)
    print(
        f"rocBLAS version: 4.4.0\nQuery device success: there are {len(machine.visible())} devices"
    )
    print(f"Device ID 0 : {machine.hardware.model} gfx942:sramecc+:xnack-\n")
    print("transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us")
    print(
        f"N,T,{','.join(shape)},1,{shape[0]},0,{shape[1]},{shape[0]}, "
        f"{rate:.0f}, {1.28e8 / rate:.2f}"
    )
    return 0


def transfer_bench(machine, arguments):
    cards = machine.visible()
    names = "".join(f"    GPU {place:02}" for place in range(len(cards)))

    def rows(mark, factor, fault):
        """Prints the cards' rows, and returns their mean."""
        rates = []
        for place, src in enumerate(cards):
            usual = machine.hardware.peer_copy * factor * machine.has(fault, usual=1)
            own = [src != dst and machine.rate(usual, "peer copy", src, dst) for dst in cards]
            host = [machine.rate(machine.hardware.host_copy, "host copy", src)]
            cells = host + own if mark else [*own, sum(own), sum(own)]
            print(
                f"  GPU {place:02} {mark}"
                + "".join(f"{n:10.2f}" if n else f"{'N/A':>10}" for n in cells)
            )
            rates += filter(None, own)
        return sum(rates) / len(rates)

    print("TransferBench v1.60.00")
    if arguments[0] == "a2a":
        print(f"GPU-GFX All-To-All benchmark:\n\nSummary:\nSRC\\DST {names}    STotal    Actual")
        mean = rows("", 0.75, "all at once")
        print(f"\nAverage   bandwidth (GPU Timed): {mean:8.3f} GB/s")
        print(f"Aggregate bandwidth (GPU Timed): {mean * 56:8.3f} GB/s")
        print(f"Aggregate bandwidth (CPU Timed): {mean * 40:8.3f} GB/s")
        return 0
    print("P2P_MODE             =            0 : Running Uni + Bi transfers")
    for way, mark, ways, fault in (("Uni", " ->", 1, "one way"), ("Bi", "<->", 2, "both ways")):
        print(
            f"{way}directional copy peak bandwidth GB/s [Local read / Remote write] "
            "(GPU-Executor: GFX)"
        )
        print(f" SRC+EXE\\DST    CPU 00{names}")
        print(f"  CPU 00 {mark}" + "     41.50" * (len(cards) + 1) + "\n")
        mean = rows(mark, ways * 0.97, fault) / ways
        print(f"{'CPU->CPU  CPU->GPU  GPU->CPU  GPU->GPU':>65}")
        print(f"Averages (During {way:>3}Dir):       N/A     41.50     55.00{mean:10.2f}\n")
    sys.stdout.flush()
    return 0
