"""A simulated 8-GPU server that prints what the real tools would."""

import math
import random
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta

MODEL = "NVIDIA H100 80GB HBM3"
CARDS = range(8)
LOAD_SECONDS = 1800
BUSES = ("18", "2a", "3a", "5d", "9a", "ab", "ba", "db")


@dataclass(frozen=True)
class Server:
    name: str
    #: A card with poor cooling, which slows down once it is hot.
    hot_card: int | None = None
    #: A card that computes 15 % more slowly, for no cause that shows.
    slow_card: int | None = None
    skips_pcie_test: bool = False
    #: A pair of cards whose link runs at a third of its rate.
    slow_pair: tuple[int, int] | None = None
    #: A card that has a double-bit memory error under load.
    bad_memory_card: int | None = None
    #: A slot that holds another card than it first did.
    new_card: int | None = None

    def _noise(self, subject: str) -> random.Random:
        return random.Random(f"{self.name} {subject}")

    def _identity(self, kind: str, card: int) -> random.Random:
        return self._noise(f"{kind} {card}{' new' * (card == self.new_card)}")

    def uuid(self, card: int) -> str:
        return f"GPU-{uuid.UUID(int=self._identity('card', card).getrandbits(128), version=4)}"

    def serial(self, card: int) -> str:
        return f"165{self._identity('serial', card).randrange(10**10):010}"

    def _temperature(self, card: int, second: float) -> float:
        settled = 90 if card == self.hot_card else 68 + card * 5 % 7
        return settled - (settled - 34) * math.exp(-second / 240)

    def _clock(self, card: int, second: float) -> float:
        if card == self.slow_card:
            return 1490
        return 1755 - 65 * max(self._temperature(card, second) - 85, 0)

    def _link_rate(self, src: int, dst: int) -> float:
        return 2510 if src == dst else 124 if {src, dst} == set(self.slow_pair or ()) else 372

    def card_list(self) -> str:
        return "".join(f"GPU {card}: {MODEL} (UUID: {self.uuid(card)})\n" for card in CARDS)

    def slots(self) -> str:
        rows = (
            f"{card}, {self.uuid(card)}, 00000000:{BUSES[card].upper()}:00.0, {self.serial(card)}"
            for card in CARDS
        )
        return _text(["index, uuid, pci.bus_id, serial", *rows])

    def topology(self) -> str:
        lines = ["\t" + "\t".join(f"GPU{card}" for card in CARDS) + "\tCPU Affinity\tNUMA Affinity"]
        for src in CARDS:
            paths = "\t".join(" X " if src == dst else "NV18" for dst in CARDS)
            lines.append(f"GPU{src}\t{paths}\t{'0-55' if src < 4 else '56-111'}\t{src // 4}")
        return _text(lines)

    def diagnostics(self) -> str:
        def row(name: str, result: str) -> str:
            return f"| {name:<26}| {result:<47}|"

        rule = f"+{'-' * 27}+{'-' * 48}+"
        lines = [rule, row("Diagnostic", "Result"), rule.replace("-", "=")]
        lines += [f"|{'-----  Metadata  ':-<27}+{'-' * 48}|", row("DCGM Version", "4.2.3")]
        for category, test in (
            ("Deployment", "software"),
            ("Hardware", "memory"),
            ("Integration", "pcie"),
        ):
            status = "Skip" if test == "pcie" and self.skips_pcie_test else "Pass"
            lines += [f"+{f'-----  {category}  ':-<27}+{'-' * 48}+", row(test, status)]
            lines += (row("", f"GPU{card}: {status}") for card in CARDS)
        return _text([*lines, rule])

    def burn_log(self) -> str:
        noise = self._noise("burn")
        lines = [*self.card_list().splitlines(), f"Burning for {LOAD_SECONDS} seconds."]
        for second in range(36, LOAD_SECONDS + 1, 36):
            rates = (
                self._clock(card, second) * (191 + card % 3) + noise.gauss(0, 400) for card in CARDS
            )
            work = " - ".join(f"{second * 305} ({rate:.0f} Gflop/s)" for rate in rates)
            heat = " - ".join(f"{self._temperature(card, second):.0f} C" for card in CARDS)
            errors = " - ".join("0" for _ in CARDS)
            lines.append(
                f"{100 * second / LOAD_SECONDS:.1f}%  proc'd: {work}   errors: {errors}   "
                f"temps: {heat} "
            )
        lines += ["Killing processes with SIGTERM (soft kill)", "done", "", "Tested 8 GPUs:"]
        return _text([*lines, *(f"\tGPU {card}: OK" for card in CARDS)])

    def telemetry(self, start: datetime) -> str:
        noise = self._noise("telemetry")
        lines = [
            "timestamp, index, temperature.gpu, power.draw [W], clocks.current.sm [MHz], "
            "utilization.gpu [%], clocks_event_reasons.sw_thermal_slowdown"
        ]
        for second in range(0, LOAD_SECONDS + 1, 5):
            for card in CARDS:
                clock = 15 * round(self._clock(card, second) / 15 - noise.random())
                lines.append(
                    f"{start + timedelta(seconds=second):%Y/%m/%d %H:%M:%S}.000, {card}, "
                    f"{self._temperature(card, second):.0f}, "
                    f"{clock * 0.395 + noise.gauss(0, 3):.2f} W, {clock} MHz, 100 %, "
                    + ("Active" if self._temperature(card, second) > 85 else "Not Active")
                )
        return _text(lines)

    def kernel_log(self) -> str:
        if self.bad_memory_card is None:
            return self.boot_log()
        return self.boot_log() + (
            f"[ 5120.118342] NVRM: Xid (PCI:0000:{BUSES[self.bad_memory_card]}:00): 48, An "
            "uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at "
            "partition 4, subpartition 1.\n"
        )

    def boot_log(self) -> str:
        return _text(
            [
                "[    0.000000] Linux version 6.8.0-simulated (rackproof@demo) #1 SMP",
                "[   21.408113] nvidia-nvlink: Nvlink Core is being initialized, major "
                "device number 507",
                "[   21.977260] NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.133.20",
            ]
        )

    def pair_matrix(self) -> str:
        noise = self._noise(f"pairs {self.new_card}")
        lines = [
            "Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)",
            "   D\\D" + "".join(f"{card:>6} " for card in CARDS),
        ]
        for src in CARDS:
            rates = (noise.gauss(self._link_rate(src, dst), 3) for dst in CARDS)
            lines.append(f"{src:>6} " + " ".join(f"{rate:6.2f}" for rate in rates))
        return _text(lines)

    def all_reduce_log(self) -> str:
        noise = self._noise(f"nccl {self.new_card}")
        columns = "     time   algbw   busbw #wrong"
        lines = [
            "# nThread 1 nGpus 8 minBytes 1048576 maxBytes 8589934592 step: 2(factor) "
            "warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0",
            "#",
            "# Using devices",
            *(
                f"#  Rank {c:2} Group  0 Pid   4711 on {self.name} device {c:2} "
                f"[0x{BUSES[c]}] {MODEL}"
                for c in CARDS
            ),
            "#",
            f"#{'out-of-place':>74}{'in-place':>31}",
            f"#       size         count      type   redop    root{columns * 2}",
            f"#        (B)    (elements){' ' * 26}{'     (us)  (GB/s)  (GB/s)       ' * 2}",
        ]
        rates = []
        for size in (2**power for power in range(20, 34)):
            line = f"{size:12} {size // 4:13}     float     sum      -1"
            for _ in ("out of place", "in place"):
                microseconds = 38 + size / noise.gauss(273_000, 500)
                rates.append(size / microseconds / 1000 * 1.75)
                line += f" {microseconds:8.1f} {rates[-1] / 1.75:7.2f} {rates[-1]:7.2f}      0"
            lines.append(line)
        footer = [
            "# Out of bounds values : 0 OK",
            f"# Avg bus bandwidth    : {sum(rates) / len(rates):.3f}",
            "#",
        ]
        return _text([*lines, *footer])


def _text(lines: list[str]) -> str:
    return "\n".join(lines) + "\n"
