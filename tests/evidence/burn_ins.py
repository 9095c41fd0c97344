"""Simulated runs of a burn-in. Times are minutes from the bench's start."""

import random
from datetime import timedelta

from tests.evidence.bench import START, at

BOOT = "[    8.100000] NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.86.15\n"


def xid(uptime=900, code=79):
    return f"[{uptime:5}.000000] NVRM: Xid (PCI:0000:1b:00): {code}, pid=4, name=python, Lost.\n"


def journal(*minutes):
    """A kernel log from an hour before the start, with an Xid at each of these."""
    lines = [(-60, BOOT), *((minute, xid()) for minute in minutes)]
    return "".join(f"{at(minute)} n1 kernel: {line.partition('] ')[2]}" for minute, line in lines)


def telemetry(start, end, *, silent=(), blank=(), idle=(), cards=2, seed=None):
    """A reading each minute. `silent`, `blank` and `idle` are (card or None, after, before)."""
    chance = random.Random(start if seed is None else seed)

    def is_in(holes, card, minute):
        return any(one in (None, card) and after < minute < before for one, after, before in holes)

    lines = ["timestamp, index, temperature.gpu, utilization.gpu [%]"]
    for minute in range(start, end + 1):
        for card in (card for card in range(cards) if not is_in(silent, card, minute)):
            values = f"{chance.randint(60, 70)}, {0 if is_in(idle, card, minute) else 100} %"
            value = "[N/A], [N/A]" if is_in(blank, card, minute) else values
            time = START + timedelta(minutes=minute)
            lines.append(f"{time:%Y/%m/%d %H:%M:%S}.000, {card}, {value}")
    return "\n".join([*lines, ""])


def burn(bench, start, end, files=None, *, readings=None, **fields):
    """A run with its telemetry and a quiet kernel log. A file that is None is left out."""
    seed = f"{fields.get('node')} {start}"
    usual = {"gpu.csv": telemetry(start, end, seed=seed, **readings or {}), "dmesg.txt": BOOT}
    kept = {name: text for name, text in (usual | (files or {})).items() if text is not None}
    bench.run(kept, start=start, minutes=end - start, **fields)
