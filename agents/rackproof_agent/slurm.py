"""Exclusive Slurm jobs: submits them, waits for them, and keeps each one's record."""

from __future__ import annotations

import re
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rackproof_agent import tools
from rackproof_agent.messages import AgentError

#: Sites limit how many jobs one user may queue.
_MOST_QUEUED = 500
_LONGEST_PAUSE, _MOST_SILENCES = 15, 20


@dataclass(frozen=True)
class Job:
    name: str
    nodes: Sequence[str]
    command: Sequence[str]
    stage: str


def _call(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    if not tools.find(command[0]):
        raise AgentError(f"{command[0]} is not installed. Start this on a login node of Slurm.")
    return subprocess.run(command, input=script, capture_output=True, text=True, errors="replace")


class Slurm:
    def __init__(self, options: Sequence[str], records: Path, patience: float) -> None:
        self._options, self._records, self._patience = options, records, patience
        records.mkdir(parents=True, exist_ok=True)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, str]]:
        """Each job as it ends, with what went wrong, if anything did."""
        waiting, pause, silences = list(jobs)[::-1], 0.5, 0
        queued: dict[str, tuple[Job, float]] = {}
        try:
            while waiting or queued:
                while waiting and len(queued) < _MOST_QUEUED:
                    answer = self._submit(job := waiting.pop())
                    if number := re.match(r"\d+", answer.stdout):
                        queued[number[0]] = job, time.monotonic()
                    else:
                        yield job, "Slurm refused it: " + " ".join(answer.stderr.split())
                time.sleep(pause := min(pause * 1.2, _LONGEST_PAUSE))
                listing = _call("squeue", "--me", "--all", "--noheader", "--format=%i %T")
                silences = silences + 1 if listing.returncode else 0
                if silences > _MOST_SILENCES:
                    raise AgentError(f"Slurm does not answer: {listing.stderr.strip()}")
                if not silences:
                    yield from self._ended(queued, dict(re.findall(r"(\d+) (\w+)", listing.stdout)))
        finally:
            if queued:
                _call("scancel", *queued)

    def _submit(self, job: Job) -> subprocess.CompletedProcess[str]:
        output = str(self._records).replace("%", "%%")
        return _call(
            *("sbatch", *self._options, "--parsable", "--exclusive", "--no-requeue"),
            *(f"--nodes={len(job.nodes)}", f"--nodelist={','.join(job.nodes)}"),
            *("--job-name=rackproof", f"--output={output}/%j.out"),
            script=f"#!/bin/sh\nexec {shlex.join(job.command)}\n",
        )

    def _ended(
        self, queued: dict[str, tuple[Job, float]], states: dict[str, str]
    ) -> Iterator[tuple[Job, str]]:
        for number, (job, since) in list(queued.items()):
            is_stuck = states.get(number) == "PENDING" and time.monotonic() - since > self._patience
            if number in states and not is_stuck:
                continue
            record = _call("scontrol", "--details", "show", "job", number).stdout
            (self._records / f"{number}.txt").write_text(record, "utf-8")
            fields = dict(re.findall(r"(\w+)=(\S+)", record))
            state = fields.get("JobState", "unknown")
            trouble = "" if state == "COMPLETED" else f"job {number} ended as {state}"
            if is_stuck:
                _call("scancel", "--state=PENDING", number)
                trouble = f"job {number} never started ({fields.get('Reason')})"
            del queued[number]
            yield job, trouble
