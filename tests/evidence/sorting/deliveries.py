"""Small simulated servers, and deliveries made of their files."""

import random
import uuid

from evidence.inspection.sorting import sort_delivery

MODEL = "NVIDIA H100 80GB HBM3"
XID = "NVRM: Xid (PCI:0000:11:00): 79, pid=811, GPU has fallen off the bus."
BOOT = ("Linux version 6.8.0-31-generic", "PCI: Using ACPI for IRQ routing")


def text(lines):
    return "".join(f"{line}\n" for line in lines)


class Server:
    """`dmesg` and `ibstat` name nothing, `smi` and `burn` its two cards, the rest its host."""

    def __init__(self, number, host=None):
        self.number, self.host = number, host or f"gpu{number:02}"
        self.dice = random.Random(number)
        self.uuids = [f"GPU-{uuid.UUID(int=self.dice.getrandbits(128))}" for _ in range(2)]

    def dmesg(self, *more):
        lines = enumerate((*BOOT, *more))
        return text(f"[{n:5}.{self.number:06}] {line}" for n, line in lines)

    def journal(self, *more, day="2026-09-14", zone="+0000"):
        lines = enumerate((*BOOT, *more))
        return text(f"{day}T10:0{n}:00{zone} {self.host} kernel: {line}" for n, line in lines)

    def ibstat(self):
        return (
            "CA 'mlx5_0'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tFirmware version: 28.39.1002\n"
            "\tPort 1:\n\t\tState: Active\n\t\tPhysical state: LinkUp\n\t\tRate: 400\n"
            f"\t\tBase lid: {self.number}\n\t\tLink layer: InfiniBand\n"
        )

    def smi(self):
        rows = (f"{n}, {MODEL}, {one}, 0000:1{n}:00.0, 550.54" for n, one in enumerate(self.uuids))
        return text(["index, name, uuid, pci.bus_id, driver_version", *rows])

    def burn(self, cards=(0, 1)):
        lines = [f"GPU {n}: {MODEL} (UUID: {self.uuids[card]})" for n, card in enumerate(cards)]
        lines.append("Burning for 60 seconds.")
        for step in range(1, 11):
            rates = (f"{step * 900} ({self.dice.gauss(51_000, 60):.0f} Gflop/s)" for _ in cards)
            errors, heat = (" - ".join([one] * len(cards)) for one in ("0", "66 C"))
            lines.append(
                f"{step * 10}.0%  proc'd: {' - '.join(rates)}   errors: {errors}   temps: {heat} "
            )
        lines += ["Killing processes with SIGTERM (soft kill)", "done", ""]
        return text(
            [*lines, f"Tested {len(cards)} GPUs:", *(f"\tGPU {n}: OK" for n in range(len(cards)))]
        )

    def nccl(self, *hosts):
        ranks = [(host, card) for host in hosts or [self.host] for card in range(2)]
        lines = [
            "# nThread 1 nGpus 2 minBytes 268435456 maxBytes 8589934592 step: 2(factor) warmup"
            " iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0",
            "# Using devices",
            *(
                f"#  Rank {rank:2} Group  0 Pid   4711 on {host} device {card:2}"
                f" [0x1{card}] {MODEL}"
                for rank, (host, card) in enumerate(ranks)
            ),
            f"#{'out-of-place':>74}{'in-place':>31}",
            "#       size         count      type   redop    root"
            + "     time   algbw   busbw #wrong" * 2,
            f"#        (B)    (elements){' ' * 26}" + "     (us)  (GB/s)  (GB/s)       " * 2,
        ]
        for size in (2**power for power in range(28, 34)):
            line = f"{size:12} {size // 4:13}     float     sum      -1"
            for time in (size / self.dice.gauss(470_000, 500) for _ in range(2)):
                line += f" {time:8.1f} {size / time / 1e3:7.2f} {size / time / 1e3:7.2f}      0"
            lines.append(line)
        return text(
            [*lines, "# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 470.1", "#"]
        )

    def perftest(self):
        rule = "-" * 87
        return text(
            [
                rule,
                "                    RDMA_Write BW Test",
                " Dual-port       : OFF\t\tDevice         : mlx5_0",
                rule,
                " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]",
                f" 65536      5000             391.10             {self.dice.gauss(390, 0.3):.2f}"
                "             0.743000",
                rule,
            ]
        )

    def bug_report(self, *more):
        sections = [
            "Start of NVIDIA bug report log file.\n\nDate: Mon Sep 14 10:00:00 UTC 2026\n"
            f"uname: Linux {self.host} 6.8.0-31-generic #31 SMP x86_64 GNU/Linux\n",
            "*** /etc/issue\n*** ls: -rw-r--r-- 1 root root 26 /etc/issue\nUbuntu 24.04\n",
            f"dmesg:\n\n{self.dmesg(*more)}",
            f"/usr/bin/nvidia-smi --query-gpu=index,name,uuid --format=csv\n\n{self.smi()}\n"
            "/usr/bin/nvidia-smi --query --unit\n\nAttached Units : 0\n",
            f"/usr/sbin/ibstat\n\n{self.ibstat()}",
            "End of NVIDIA bug report log file.",
        ]
        return "".join(f"{'_' * 44}\n\n{section}\n" for section in sections)


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def sort(tmp_path, files, **options):
    """`files` are those of a folder, or the bytes of an archive."""
    if isinstance(files, bytes):
        path = written(tmp_path, {"delivery.bin": files}) / "delivery.bin"
    else:
        path = written(tmp_path / "delivery", files)
    return sort_delivery(path, tmp_path / "work", **options)


def nodes_of(delivery):
    return {file.path: " ".join(file.nodes) for file in delivery.files}
