"""The ways in which a file is altered between a tool and an upload."""

import gzip
import re

from tests.evidence.formats.saving import facts, prefixed, tarred, zipped


def coloured(text):
    return re.sub(r"\b\d+\b", "\x1b[1;32m\\g<0>\x1b[0m", text)


RE_ENCODINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf twice": lambda text: text.replace("\n", "\r\r\n"),
    "colours": coloured,
    "no-break spaces": lambda text: text.replace("  ", "\xa0 "),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": lambda text: zipped({"results/out": text}),
    "tar.gz": lambda text: tarred({"results/out": text}, "w:gz"),
    "blank lines": lambda text: "\n\n" + text + ("\n\n" if text.endswith("\n") else ""),
    "prompt": lambda text: "ops@gpu-01:~$ cat out\n" + text,
}
PREFIXES = {
    "quoted": "> ",
    "quoted twice": "> > ",
    "indented": "    ",
    "mpirun": "[1,0]<stdout>:",
    "mpirun 5": "[prterun-gpu-01-4411@1,0]<stdout>: ",
    "hydra": "[0] ",
    "srun": " 0: ",
    "torchrun": "[default0]:",
    "pdsh": "gpu-01: ",
    "kubectl": "2026-04-07T09:15:00.123456789+05:00 ",
    "ts": "Apr 07 09:15:00 ",
    "jenkins": "[2026-04-07T09:15:00.123Z] ",
    "pdsh and ts": "2026-04-07 09:15:00 gpu-01: ",
}


def stated(reading):
    """What a reading says, less what a prefix rightly adds: a host, a rank or a time."""
    rows = facts(reading, without=("node", "rank", "message", "uptime"))
    return sorted((row[:4] for row in rows), key=repr)


def changed_by_cut(whole, cut):
    """What the cut reading reports that the whole one does not.

    It may lack labels that came later in the file, and an error message may be shorter. DCGM's
    device ids go by position until a result names the cards.
    """
    known = {}
    for metric, labels, value, unit, time in facts(whole, without=["message"]):
        known.setdefault((metric, value, unit), []).append((set(labels), time))
    return [
        (metric, labels, value, unit, time)
        for metric, labels, value, unit, time in facts(cut, without=["message"])
        if metric not in ("tool.error", "gpu.device_id")
        and not any(
            set(labels) <= others and time in (None, other_time)
            for others, other_time in known.get((metric, value, unit), [])
        )
    ]


def with_prefix(name, text):
    return prefixed(PREFIXES[name], text)
