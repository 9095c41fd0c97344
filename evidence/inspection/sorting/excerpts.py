"""Parts a terminal's log that holds jobs on different nodes, or a job and one node's own tests.

A run counts every output in its files, so this is the one case in which it cannot have the file
whole. Lines are emptied and not removed, so each keeps its number.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from evidence.formats import containers, streams, transcripts
from evidence.formats.cleaning import scrubbed
from evidence.formats.source import Source
from evidence.formats.spool import Spool
from evidence.formats.text import Block
from evidence.inspection.sorting.machines import Found

EXCERPT_NOTE = "A terminal's log has the commands that belong to other runs emptied."


def excerpt(file: Found, job: tuple[str, ...], store: Path) -> Found:
    """With only this job's commands or, if there is no `job`, with all that are no job."""
    whole, job_lines = file.unpacked.stored, file.content.job_lines
    # An excerpt would not show that the file was cut.
    if not whole or not job_lines or not file.content.is_whole:
        return file
    if len({test.job for test in file.content.tests}) < 2:
        return file
    with closing(Spool()) as spool:
        commands = transcripts.outputs(scrubbed(_blocks(whole)), spool)
        firsts = (next(output.blocks(), None) for output in commands)
        # Each command starts at its prompt, which is the line above its output.
        starts = [block.numbers[0] - 1 for block in firsts if block]
    jobs_in: dict[int, set[tuple[str, ...]]] = {}
    for hosts, line in job_lines:
        jobs_in.setdefault(bisect_right(starts, line), set()).add(hosts)
    if len(starts) < 2:
        return file
    text = "".join(
        f"{line}\n" if job in jobs_in.get(bisect_right(starts, number), {()}) else "\n"
        for block in _blocks(whole)
        for number, line in block.lines()
    ).encode()
    digest = hashlib.sha256(text).hexdigest()
    store.mkdir(exist_ok=True)
    (store / digest).write_bytes(text)
    parted = replace(file.unpacked, stored=store / digest, digest=digest)
    return replace(file, unpacked=parted, is_excerpt=True)


def _blocks(path: Path) -> Iterator[Block]:
    with streams.opened(path) as (file, allowance), containers.unwrapped(file, allowance) as opened:
        content, kind = opened
        if kind is None:
            yield from Source(content).blocks()
