"""Simulated runs of a burn-in. Times are minutes from the bench's start."""

import random
from datetime import timedelta

from tests.evidence.bench import START

BOOT = "[    8.100000] NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.86.15\n"


def xid(uptime=900, code=79):
    return f"[{uptime:5}.000000] NVRM: Xid (PCI:0000:1b:00): {code}, pid=4, name=python, Lost.\n"


def telemetry(start, end, *, silent=(), blank=(), cards=2, seed=None):
    """A reading each minute. `silent` and `blank` are (card, after, before); card None is all."""
    chance = random.Random(start if seed is None else seed)

    def is_in(holes, card, minute):
        return any(one in (None, card) and after < minute < before for one, after, before in holes)

    lines = ["timestamp, index, temperature.gpu"]
    for minute in range(start, end + 1):
        for card in (card for card in range(cards) if not is_in(silent, card, minute)):
            value = "[N/A]" if is_in(blank, card, minute) else chance.randint(60, 70)
            time = START + timedelta(minutes=minute)
            lines.append(f"{time:%Y/%m/%d %H:%M:%S}.000, {card}, {value}")
    return "\n".join([*lines, ""])


def burn(bench, start, end, files=None, *, readings=None, **fields):
    """A run with its telemetry and a quiet kernel log. A file that is None is left out."""
    seed = f"{fields.get('node')} {start}"
    usual = {"gpu.csv": telemetry(start, end, seed=seed, **readings or {}), "dmesg.txt": BOOT}
    kept = {name: text for name, text in (usual | (files or {})).items() if text is not None}
    bench.run(kept, start=start, minutes=end - start, **fields)
