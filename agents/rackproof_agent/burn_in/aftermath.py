"""What is left to do for a burn-in's run whose agent was killed, or whose node went down."""

from __future__ import annotations

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from rackproof_agent import kernel_log, marks, tools
from rackproof_agent.descendants import Descendants
from rackproof_agent.files import BLOCK, read_json, read_line, system_root, write_json
from rackproof_agent.keeper import Keeper
from rackproof_agent.redaction import Filter

_NOTE = "burn-in.json"
_ENTRY = re.compile(rb"^\[ *(\d+\.\d+)\] (?:\S+ kernel: )?(.*)$", re.MULTILINE)
#: The journal may stamp a message a little later than the kernel did.
_DRIFT_SECONDS = 60
_GRACE_SECONDS = 30


def expect(private: Path) -> None:
    boot = read_line(system_root() / "proc/sys/kernel/random/boot_id") or ""
    write_json(private / _NOTE, {"boot": boot.replace("-", "")})


def forget(private: Path) -> None:
    (private / _NOTE).unlink(missing_ok=True)


def tidy(private: Path, folder: Path) -> None:
    """Nothing, unless the run was a burn-in's."""
    if (note := read_json(private / _NOTE)) is None:
        return
    _end_the_load(private)
    for path in (*folder.glob("telemetry/*.gz"), *folder.glob("*.log"), folder / kernel_log.AFTER):
        _drop_the_unwritten_end(path)
    if note["boot"]:
        own_filter = Filter(read_json(private / "patterns.json", []))
        _complete_the_log(Keeper(folder, private / "originals", own_filter), note["boot"])
    forget(private)


def _end_the_load(private: Path) -> None:
    """What outlived its agent would take the cards from the next run."""
    left = Descendants(0, f"{marks.VARIABLE}={private / marks.FILE}")
    if os.environ.get(marks.VARIABLE) == str(private / marks.FILE):
        return  # the load itself has called the agent
    left.signal(signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while left.alive() and time.monotonic() < deadline:
        time.sleep(0.2)
    left.signal(signal.SIGKILL)


def _drop_the_unwritten_end(path: Path) -> None:
    """After a power cut a file may end in zeros, where its last bytes never reached the disk."""
    with suppress(FileNotFoundError), path.open("r+b") as file:
        start = file.seek(max(path.stat().st_size - BLOCK, 0))
        written = file.read().rstrip(b"\0")
        # A table that is closed may end in zeros too. An open one ends in its last flush.
        if path.suffix != ".gz" or written.endswith(b"\0\0\xff\xff"):
            file.truncate(start + len(written))


def _complete_the_log(keeper: Keeper, boot: str) -> None:
    """The cause of a crash is in the last lines, which only the journal has kept."""
    path = keeper.folder / kernel_log.AFTER
    kept = path.read_bytes() if path.exists() else b""
    if not (entries := _ENTRY.findall(kept[-(2**20) :])):
        return
    last = float(entries[-1][0])
    recent = {words for stamp, words in entries if float(stamp) > last - _DRIFT_SECONDS}
    journal = tools.ask(f"journalctl -k -b {boot} -q --no-pager -o short-monotonic", as_root=True)
    lines = [
        b"[%12s] %s\n" % (stamp, words)
        for stamp, words in _ENTRY.findall(journal.output)
        if float(stamp) > last + (_DRIFT_SECONDS if words in recent else 0)
    ]
    if lines:
        keeper.put(kernel_log.AFTER, (b"" if kept.endswith(b"\n") else b"\n") + b"".join(lines))
