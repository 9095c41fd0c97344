"""Makes a search's tests through a launcher, and learns from the portal how they went."""

from __future__ import annotations

import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from rackproof_agent import hostlist, launchers
from rackproof_agent.client import Client, Refusal, Unreachable, patiently
from rackproof_agent.culprits import search
from rackproof_agent.culprits.layout import Group, Layout
from rackproof_agent.culprits.results import Outcome, Result
from rackproof_agent.files import read_json, safe_name, write_json
from rackproof_agent.home import Home
from rackproof_agent.launchers import Job, Launcher
from rackproof_agent.messages import AgentError, say, some_of, span
from rackproof_agent.signed_plan import SignedPlan, seconds

#: For a test's snapshots and upload, and for the portal's workers to judge it.
_AROUND_A_TEST_SECONDS, _JUDGING_SECONDS = 300, 1800
_BY_ENDING = {
    launchers.Outcome.COMPLETED: Outcome.GOOD,
    launchers.Outcome.FAILED: Outcome.FAILED,
    launchers.Outcome.OVERRAN: Outcome.HUNG,
}


@dataclass(frozen=True)
class _Told:
    """What the portal says of a stage."""

    #: The run of all its nodes that a test would now belong to.
    run: str
    went_badly: bool
    tests: list[Result]
    conclusion: str


class _Notes:
    """The jobs that have ended. The portal knows nothing of one that never began its run."""

    def __init__(self, home: Home, plan: SignedPlan, stage: str) -> None:
        self._path = home.trial_folder / f"search-{plan.digest}-{safe_name(stage)}.json"
        saved = read_json(self._path, {})
        self.run: str = saved.get("run", "")
        self.is_unfinished: bool = saved.get("is_unfinished", False)
        self.jobs = [Result(tuple(nodes), Outcome(how)) for nodes, how in saved.get("jobs", ())]

    def save(self) -> None:
        jobs = [(one.nodes, one.outcome.value) for one in self.jobs]
        write_json(self._path, {"run": self.run, "is_unfinished": self.is_unfinished, "jobs": jobs})


class Searches:
    """Each method takes the job that runs a stage on all its nodes, and passes over any other."""

    def __init__(
        self, home: Home, plan: SignedPlan, launcher: Launcher, options: Namespace
    ) -> None:
        self._home, self._plan, self._launcher, self._options = home, plan, launcher, options

    def _is_wanted(self, job: Job) -> bool:
        return not self._options.no_search and self._plan.is_one_collective(job.stage)

    def resume(self, job: Job) -> bool:
        """Whether there was a search to finish. Running the stage again would begin another."""
        if not self._is_wanted(job):
            return False
        notes = _Notes(self._home, self._plan, job.stage)
        if not notes.is_unfinished:
            return False
        with _put_off_without_the_portal(job):
            told = self._ask(job)
            if told and told.run != notes.run:
                notes.is_unfinished = False
                notes.save()
                return False
            self._search(job, notes, told)
        return True

    def follow(self, job: Job, ending: launchers.Outcome | None) -> None:
        """Searches if the stage went badly. `ending` is None if it had been run before."""
        if not self._is_wanted(job):
            return
        with _put_off_without_the_portal(job):
            told = self._ask(job)
            # The run of a job that had to be killed may never have been closed.
            has_hung = ending is launchers.Outcome.OVERRAN
            if has_hung or (told.went_badly if told else ending is launchers.Outcome.FAILED):
                self._search(job, self._notes_for(job, told), told)

    def on_request(self, jobs: Sequence[Job]) -> int:
        """A stage that the operator names is searched even if it passed."""
        if not (wanted := list(filter(self._is_wanted, jobs))):
            raise AgentError("None of these stages is one run over the whole cluster.")
        for job in wanted:
            if self.resume(job):
                continue
            told = self._ask(job)
            if told and not (told.went_badly or self._options.stage):
                say(f"Stage {job.stage} has no bad run. To search it anyway, give --stage.")
            else:
                self._search(job, self._notes_for(job, told), told)
        return 0

    def _notes_for(self, job: Job, told: _Told | None) -> _Notes:
        """The portal has the tests that were made, and those that were not get another try."""
        notes = _Notes(self._home, self._plan, job.stage)
        notes.run, notes.jobs = told.run if told else "", []
        return notes

    def _search(self, job: Job, notes: _Notes, told: _Told | None) -> None:
        plan = self._plan
        layout = Layout(job.nodes, plan.places("racks"), plan.places("partitions"))
        most = self._options.most_tests or search.usual_limit(len(job.nodes))
        pause = 0.0
        while True:
            results = _together(layout, notes.jobs, told)
            turn = search.next_turn(layout, results, most)
            notes.is_unfinished = bool(turn.groups)
            notes.save()
            if not turn.groups:
                break
            time.sleep(pause)
            say(
                f"Searching for the culprit in stage {job.stage}: {len(results)} of at most "
                f"{most} tests are made, and {len(turn.groups)} more start."
            )
            self._run(job, turn.groups, notes)
            told, pause = self._ask(job), seconds(plan.stage(job.stage).get("cool_down"))
        say(f"Stage {job.stage}, after {len(results)} tests: {_conclusion(turn, told)}")
        if turn.is_cut_short:
            say("The search has reached its limit. To go on, raise --most-tests.")

    def _run(self, whole: Job, groups: Sequence[Group], notes: _Notes) -> None:
        length = self._plan.seconds_until_hung(whole.stage) + _AROUND_A_TEST_SECONDS
        arguments = [word for word in whole.arguments if not word.startswith("--nodes=")]
        jobs = []
        for number, group in enumerate(groups, len(notes.jobs) + 1):
            if len(group) == len(whole.nodes) and not self._home.enrolment:
                # Reported afterwards, a run of all the nodes would count against the stage.
                notes.jobs.append(Result(group, Outcome.NOT_RUN))
                continue
            name = f"test {number} of {whole.stage}, on {some_of(group)}"
            own = [*arguments, f"--nodes={','.join(group)}", "--diagnosis"]
            jobs.append(replace(whole, name=name, nodes=group, arguments=own, seconds=length))
        for job, ending, cause in self._launcher.run(jobs):
            notes.jobs.append(Result(tuple(job.nodes), _BY_ENDING.get(ending, Outcome.NOT_RUN)))
            notes.save()
            if cause:
                say(f"The job for {job.name} did not complete: {cause}.")

    def _ask(self, job: Job) -> _Told | None:
        """None with no portal. Waits until the stage's runs are judged."""
        if not self._home.enrolment:
            return None
        client, since, pause = Client(self._home.enrolment), time.monotonic(), 0.2

        def ask() -> Any:
            return client.call("GET", f"agent/searches/{quote(job.stage, safe='')}/")

        while not (answer := patiently(ask, self._options.wait, lambda: 0))["is_judged"]:
            if time.monotonic() - since > _JUDGING_SECONDS:
                raise Unreachable(f"The portal has judged nothing in {span(_JUDGING_SECONDS)}.")
            time.sleep(pause := min(pause * 1.5, 10))
        names = {node.lower(): node for node in job.nodes}
        tests = []
        for test in answer["tests"]:
            nodes = [names.get(n.lower()) or hostlist.find(n, [*job.nodes]) for n in test["nodes"]]
            if all(nodes):
                share = test["percent"] and test["percent"] / 100
                tests.append(Result(tuple(filter(None, nodes)), Outcome(test["outcome"]), share))
        went_badly = answer["outcome"] in ("slow", "failed", "hung")
        return _Told(answer["run"] or "", went_badly, tests, answer["conclusion"])


@contextmanager
def _put_off_without_the_portal(job: Job) -> Iterator[None]:
    """The other stages need not wait for it."""
    try:
        yield
    except (Refusal, Unreachable) as error:
        say(f"{error} Stage {job.stage} can be searched for a culprit later: --search-only.")


def _together(layout: Layout, jobs: Sequence[Result], told: _Told | None) -> list[Result]:
    """With a portal only its word counts, and a job that left it no run says nothing."""
    if told is None:
        return list(jobs)
    unrecorded = Counter(one.nodes for one in jobs)
    unrecorded -= Counter(layout.group(one.nodes) for one in told.tests)
    return [*told.tests, *(Result(group, Outcome.NOT_RUN) for group in unrecorded.elements())]


def _conclusion(turn: search.Turn, told: _Told | None) -> str:
    if told:
        return told.conclusion or "No test has reached the portal."
    seen = f"suspicion falls on {some_of(turn.suspects)}" if turn.suspects else "no node stands out"
    return f"By how the jobs ended, {seen}. `rackproof check` on the runs gives the conclusion."
