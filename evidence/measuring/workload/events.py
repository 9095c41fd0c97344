"""Recovery and the time to a first result, from the events that a workload stamps."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.measuring.workload.inputs import Mark
from evidence.measuring.workload.working import CannotWorkOut, Case, Worked, shown
from evidence.units import exact, quantity_or_none

USEFUL = "first_useful_step"
#: What a checkpoint must bring back.
STATE = ("step", "optimizer", "data_position")
PHASES = {
    "provisioning": ("requested", "provisioned"),
    "image": ("provisioned", "image_ready"),
    "workload": ("image_ready", USEFUL),
    "total": ("requested", USEFUL),
    "cold": ("server_started", "first_response"),
}


class Episode(NamedTuple):
    saved: list[Mark]
    interrupted: Mark
    resumed: Mark
    useful: Mark


def _next(marks: Sequence[Mark], event: str, since: Mark) -> Mark | None:
    return next((one for one in marks if one.event == event and one.seconds >= since.seconds), None)


def _between(first: Mark, second: Mark) -> Fraction:
    return exact(second.seconds) - exact(first.seconds)


def first_result(case: Case, name: str) -> Worked:
    marks, (begins, ends) = case.run.workload.marks, PHASES[name]
    start = next((one for one in marks if one.event == begins), None)
    if start is None or (end := _next(marks, ends, start)) is None:
        raise CannotWorkOut(Reason.NO_DATA, f"needs the mark `{begins}`, and after it `{ends}`")
    case.rests_on("mark.event", end.source)
    first, last = shown(start.seconds), shown(end.seconds)
    formula = f"from `{begins}` at {first} s of the run to `{ends}` at {last} s"
    return Worked(_between(start, end), "s", formula)


def _episodes(case: Case) -> Iterator[Episode]:
    marks = case.marks_in_the_run
    for cut in (one for one in marks if one.event == "interrupted"):
        resumed = _next(marks, "resumed", cut)
        if resumed is None or (useful := _next(marks, USEFUL, resumed)) is None:
            what = f"no `resumed` and `{USEFUL}` follow the interruption at {shown(cut.seconds)} s"
            case.doubt(Reason.UNAVAILABLE, what)
            continue
        saved = [m for m in marks if m.event == "checkpoint" and m.seconds <= resumed.seconds]
        yield Episode(saved, cut, resumed, useful)


def _checkpoint(episode: Episode, *keys: str) -> Mark:
    """The one that it says it resumed from; else the latest, which it then differs from."""
    step = episode.resumed.state.get("step")
    own = [one for one in episode.saved if one.state.get("step") == step] or episode.saved
    if not own or any(key not in one.state for key in keys for one in (own[-1], episode.resumed)):
        raise CannotWorkOut(
            Reason.NO_DATA, f"needs {name_some(keys)} with each `checkpoint` and `resumed`"
        )
    return own[-1]


def _number(mark: Mark, key: str) -> Fraction:
    if (given := quantity_or_none(mark.state.get(key, ""))) is None:
        raise CannotWorkOut(Reason.UNAVAILABLE, f"needs a number for {key} with `{mark.event}`")
    return given.amount


def _of_episode(episode: Episode, name: str) -> Worked:
    cut, resumed = episode.interrupted, episode.resumed
    if name == "time":
        words = (
            f"from the interruption at {shown(cut.seconds)} s to useful work at "
            f"{shown(episode.useful.seconds)} s"
        )
        return Worked(_between(cut, episode.useful), "s", words)
    if name == "mismatches":
        saved = _checkpoint(episode, *STATE).state
        wrong = [
            f"{k} {resumed.state[k]} for {saved[k]}" for k in STATE if saved[k] != resumed.state[k]
        ]
        same = f"step {saved['step']}, optimizer state and data position came back as saved"
        return Worked(
            Fraction(len(wrong)), "", f"resumed with {name_some(wrong)}" if wrong else same
        )
    if name == "lost_steps":
        reached, again = _number(cut, "step"), _number(resumed, "step")
        return Worked(
            abs(reached - again),
            "",
            f"interrupted at step {shown(reached)}, resumed at {shown(again)}",
        )
    before, after = _number(_checkpoint(episode, "loss"), "loss"), _number(resumed, "loss")
    if not before:
        raise CannotWorkOut(Reason.UNAVAILABLE, "needs a loss above 0 at the checkpoint")
    formula = (
        f"|{shown(after)} after resuming − {shown(before)} at the checkpoint| ÷ {shown(before)}"
    )
    return Worked(100 * abs((after - before) / before), "%", formula)


def recovery(case: Case, name: str) -> Worked:
    """The worst of the run's interruptions."""
    found = [(_of_episode(one, name), one) for one in _episodes(case)]
    if not found:
        raise CannotWorkOut(
            Reason.NO_DATA, f"needs the marks `interrupted`, `resumed` and `{USEFUL}`"
        )
    worked, episode = max(found, key=lambda pair: pair[0].value)
    case.rests_on("mark.event", episode.resumed.source)
    return worked
