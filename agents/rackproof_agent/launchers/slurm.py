"""Exclusive Slurm jobs: submits them, waits for them, and keeps each one's record."""

from __future__ import annotations

import math
import os
import re
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from rackproof_agent import tools
from rackproof_agent.companions import this_agent
from rackproof_agent.launchers import Ended, Job, Outcome
from rackproof_agent.messages import AgentError

#: How sbatch says that the site lets this user queue no more jobs.
_QUEUE_IS_FULL = re.compile(r"(Max|Grp)Submit")
_LONGEST_PAUSE, _MOST_SILENCES = 15, 20
#: The options and variables by which a user asks sbatch for each of these.
_MEMORY = r"--mem(-per-\w+)?(=| |$)|SBATCH_MEM_PER_"
_TIME = r"-t|--time(-min)?(=| |$)|SBATCH_TIMELIMIT$"
_GPUS = r"-G|--gres(=| |$)|--gpus|SBATCH_(GRES$|GPUS)"
#: Any other state is a failure.
_OUTCOMES = {
    "COMPLETED": Outcome.COMPLETED,
    "TIMEOUT": Outcome.OVERRAN,
    "NODE_FAIL": Outcome.LOST,
    "PREEMPTED": Outcome.LOST,
    "BOOT_FAIL": Outcome.NEVER_STARTED,
}


def _call(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    if not tools.find(command[0]):
        raise AgentError(f"{command[0]} is not installed. Start this on a login node of Slurm.")
    return subprocess.run(command, input=script, capture_output=True, text=True, errors="replace")


class Slurm:
    def __init__(
        self,
        options: Sequence[str],
        records: Path,
        patience: float,
        plan_file: Path | None,
        out: Path | None,
    ) -> None:
        self._options, self._records, self._patience = options, records, patience
        self._plan_file = str(plan_file.absolute()) if plan_file else ""
        self._out = str(out.absolute()) if out else ""
        records.mkdir(parents=True, exist_ok=True)

    def run(self, jobs: Sequence[Job]) -> Iterator[Ended]:
        taken, pause, silences = 0, 0.5, 0
        queued: dict[str, tuple[Job, float]] = {}
        try:
            while queued or taken < len(jobs):
                while taken < len(jobs):
                    answer = self._submit(job := jobs[taken])
                    if queued and _QUEUE_IS_FULL.search(answer.stderr):
                        break
                    taken += 1
                    if number := re.match(r"\d+", answer.stdout):
                        queued[number[0]] = job, time.monotonic()
                    else:
                        cause = "Slurm refused it: " + " ".join(answer.stderr.split())
                        yield Ended(job, Outcome.NEVER_STARTED, cause)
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
        arguments = job.arguments_with(via="srun", plan_file=self._plan_file, out=self._out)
        return _call(
            *("sbatch", *self._resources(job), *self._options),
            *("--parsable", "--exclusive", "--no-requeue"),
            *(f"--nodes={len(job.nodes)}", f"--nodelist={','.join(job.nodes)}"),
            *("--job-name=rackproof", f"--output={output}/%j.out"),
            script=f"#!/bin/sh\nexec {shlex.join([*this_agent(), *arguments])}\n",
        )

    def _resources(self, job: Job) -> Iterator[str]:
        """--exclusive leaves memory and time at the site's defaults. The user's own options win."""

        def is_given(pattern: str) -> bool:
            return any(re.match(pattern, word) for word in (*self._options, *os.environ))

        if not is_given(_MEMORY):
            yield "--mem=0"
        if not is_given(_TIME):
            # Slurm may lower the first to the second, as it must under a partition's limit.
            yield f"--time={math.ceil(job.limit_seconds / 60)}"
            yield f"--time-min={math.ceil(1.25 * job.seconds / 60)}"
        gpus = min(self._gpus.get(node.lower(), 0) for node in job.nodes)
        if gpus and not is_given(_GPUS):
            yield f"--gres=gpu:{gpus}"

    @cached_property
    def _gpus(self) -> dict[str, int]:
        """Of each node where Slurm manages them, from lines such as `n1 gpu:h100:8(S:0-1)`."""
        listing = _call("sinfo", "--all", "--noheader", "--Node", "--format=%N %G").stdout
        rows = (line.partition(" ") for line in re.sub(r"\(.*?\)", "", listing).splitlines())
        return {
            node.lower(): sum(map(int, re.findall(r"(?:^|,)gpu:(?:[^,]*:)?(\d+)(?=,|$)", gres)))
            for node, _, gres in rows
        }

    def _ended(
        self, queued: dict[str, tuple[Job, float]], states: dict[str, str]
    ) -> Iterator[Ended]:
        for number, (job, since) in list(queued.items()):
            is_stuck = states.get(number) == "PENDING" and time.monotonic() - since > self._patience
            if number in states and not is_stuck:
                continue
            record = _call("scontrol", "--details", "show", "job", number).stdout
            (self._records / f"{number}.txt").write_text(record, "utf-8")
            fields = dict(re.findall(r"(\w+)=(\S+)", record))
            state = fields.get("JobState", "unknown")
            outcome = _OUTCOMES.get(state, Outcome.FAILED)
            cause = "" if state == "COMPLETED" else f"job {number} ended as {state}"
            if is_stuck:
                _call("scancel", "--state=PENDING", number)
                outcome = Outcome.NEVER_STARTED
                cause = f"job {number} never started ({fields.get('Reason')})"
            del queued[number]
            yield Ended(job, outcome, cause)
