"""Simulated runs of two servers, in the formats that their tools print."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import timedelta

from tests.evidence.bench import START, uuid

NODES, MINUTES = ("gpu-01", "gpu-02"), 10
#: Each file, with the metric and the rule that rest on it.
RULES = {
    "burn.log": ("burn.rate", {"each": "gpu", "statistic": "median", "at_least": "50 TFLOP/s"}),
    "smi.csv": ("gpu.temperature", {"each": "gpu", "at_most": "85 degC"}),
    "nccl.log": ("nccl.busbw", {"where": {"size": "1 GiB"}, "at_least": "200 GB/s"}),
    "train.log": ("train.step_time", {"statistic": "p95", "at_most": "2.2 s"}),
    "journal.txt": ("kernel.xid", {"statistic": "count", "at_most": 0}),
    "rates.csv": ("app.rate", {"at_least": "900 samples/s"}),
}
DATED = ("burn.log", "smi.csv", "train.log", "rates.csv")
NAMING_THEIR_HOST = ("nccl.log", "journal.txt", "rates.csv")
MEASURED = ("burn.log", "smi.csv", "nccl.log", "train.log", "rates.csv")


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


@dataclass
class WholeRun:
    node: str
    hour: int
    chance: object
    #: The file that shows a fault, if any does.
    faulty: str | None = None
    #: What its files say, which a test may make differ from the above.
    says_node: str | None = None
    days_off: int = 0
    files: dict = field(default_factory=dict)

    def write(self, *names):
        writers = (self._burn, self._smi, self._nccl, self._train, self._journal, self._rates)
        for name, writer in zip(RULES, writers, strict=True):
            if name in (names or RULES):
                self.files[name] = writer(name == self.faulty)
        return self

    def close_as_an_agent(self):
        listed = {
            name: {"sha256": hashlib.sha256(text.encode()).hexdigest(), "size": len(text)}
            for name, text in self.files.items()
        }
        closing = {"type": "agent_closing", "version": 1, "status": "completed", "problems": []}
        closing |= {"ended": self._at(60 * MINUTES).isoformat(), "exit_code": 0, "files": listed}
        self.files["agent/closing.json"] = json.dumps(closing)

    def _at(self, seconds):
        return START + timedelta(days=self.days_off, hours=self.hour, seconds=seconds)

    def _card(self, index):
        return uuid(10 * NODES.index(self.node) + index)

    def _burn(self, is_faulty):
        rows = [f"GPU {n}: NVIDIA H100 (UUID: {self._card(n)})" for n in (0, 1)]
        rows.append("Burning for 600 seconds.")
        for second in range(10, 601, 10):
            rates = (
                self.chance.gauss(mean, 90) for mean in (51_000, 44_000 if is_faulty else 51_000)
            )
            work = " - ".join(f"{second * 45} ({rate:.0f} Gflop/s)" for rate in rates)
            rows.append(f"{second / 6:.1f}%  proc'd: {work}   errors: 0 - 0   temps: 66 C - 68 C")
            if second % 60 == 0:
                rows += [f"\tSummary at:   {self._at(second):%a %b %d %H:%M:%S UTC %Y}", ""]
        return lines(
            [*rows, "Killing processes.. done", "", "Tested 2 GPUs:", "\tGPU 0: OK", "\tGPU 1: OK"]
        )

    def _smi(self, is_faulty):
        rows = (
            f"{self._at(second):%Y/%m/%d %H:%M:%S}.120, {n}, {self._card(n)}, "
            f"{91 if is_faulty and second == 400 else self.chance.randint(62, 71)}, 688.20 W"
            for second in range(0, 600, 20)
            for n in (0, 1)
        )
        return lines(["timestamp, index, uuid, temperature.gpu, power.draw [W]", *rows])

    def _nccl(self, is_faulty):
        rows = [
            "# nThread 1 nGpus 2 minBytes 1048576 maxBytes 1073741824 step: 2(factor)"
            " warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0",
            "# Using devices",
            *(
                f"#  Rank {n:2} Group  0 Pid   4711 on {self.says_node or self.node} device {n:2} "
                f"[0x{0x18 + n:x}] NVIDIA H100"
                for n in (0, 1)
            ),
            f"#{'out-of-place':>74}{'in-place':>31}",
            "#       size         count      type   redop    root"
            + "     time   algbw   busbw #wrong" * 2,
            f"#        (B)    (elements){' ' * 26}" + "     (us)  (GB/s)  (GB/s)       " * 2,
        ]
        for size in (2**power for power in range(20, 31)):
            rates = (self.chance.gauss(150 if is_faulty else 240, 1) for _ in range(2))
            cells = "".join(f" {size / r / 1e3:8.1f} {r:7.2f} {r:7.2f}      0" for r in rates)
            rows.append(f"{size:12} {size // 4:13}     float     sum      -1{cells}")
        return lines(
            [*rows, "# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 240.1", "#"]
        )

    def _train(self, is_faulty):
        return lines(
            f" [{self._at(step * 10):%Y-%m-%d %H:%M:%S}] iteration {step * 5:8}/     300 | "
            f"consumed samples: {step * 1280} | elapsed time per iteration (ms): "
            f"{self.chance.gauss(2900 if is_faulty and step > 50 else 2000, 9):.1f} | lm loss: "
            f"{2 + 9 / step:.6E} | loss scale: 1.0 | number of nan iterations:   0 |"
            for step in range(1, 61)
        )

    def _journal(self, is_faulty):
        told = [(-900, "nvidia-uvm: Loaded the UVM driver"), (200, "perf: interrupt took too long")]
        if is_faulty:
            told.append(
                (400, "NVRM: Xid (PCI:0000:19:00): 48, pid=7, An uncorrectable double bit error")
            )
        host = self.says_node or self.node
        return lines(
            f"{self._at(at):%Y-%m-%dT%H:%M:%S%z} {host} kernel: {text}" for at, text in told
        )

    def _rates(self, is_faulty):
        rows = (
            f"{self._at(second).isoformat()},{self.says_node or self.node},"
            f"{640 if is_faulty and second == 580 else self.chance.gauss(1000, 9):.1f}"
            for second in range(0, 601, 20)
        )
        return lines(["time,node,app.rate (samples/s)", *rows])


def healthy_runs(chance):
    return [WholeRun(node, hour, chance).write() for node in NODES for hour in (0, 1)]


def verdicts(bench, runs):
    """Each file's requirement's verdict, on these runs."""
    bench.system(NODES)
    bench.stage(repeats=2, warm_up="1 min", duration=f"{MINUTES} min")
    for metric, rule in RULES.values():
        bench.require(metric, **rule)
    for run in runs:
        bench.run(run.files, node=run.node, start=60 * run.hour, minutes=MINUTES)
    return {name: one.verdict for name, one in zip(RULES, bench.check().requirements, strict=True)}
