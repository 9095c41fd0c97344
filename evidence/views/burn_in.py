"""A burn-in for people: the nodes in the order to look at them, and what hit many at once."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from evidence.hosts import name_some
from evidence.judging.burn_in.causes import shows_a_fault
from evidence.judging.burn_in.results import BurnInResult, Downtime, WindowResult
from evidence.judging.evaluation import Verdict

#: Interruptions that begin this close together may have one cause.
_TOGETHER = timedelta(minutes=5)
#: A node that comes back so much later than most had a trouble of its own.
_STRAGGLING = timedelta(minutes=15)
_WIDTH, _NARROWEST = 1000, 6


@dataclass(frozen=True)
class SharedInterruption:
    start: datetime
    end: datetime
    nodes: tuple[str, ...]
    #: That of most of them.
    cause: str
    #: Those that show a fault of their own beside it.
    faulty: tuple[str, ...]

    @property
    def seconds(self) -> int:
        return round((self.end - self.start).total_seconds())


@dataclass(frozen=True)
class BurnInView:
    result: BurnInResult

    @property
    def windows(self) -> list[WindowResult]:
        """Problems first."""
        return sorted(
            self.result.nodes,
            key=lambda one: (
                one.verdict != Verdict.FAIL,
                not one.interruptions,
                one.availability_percent,
                not one.broken_runs,
                not one.downtimes,
            ),
        )

    @property
    def sentence(self) -> str:
        result, windows = self.result, self.result.nodes
        total = len(windows) + len(result.not_begun)
        if not windows:
            return f"No run counts yet towards the window of {result.window}."
        passed = sum(one.has_passed for one in windows)
        hit = sum(one.interruptions > 0 for one in windows)
        if total == 1:
            state = "is over" if passed else "is still open"
            count = windows[0].interruptions
            return f"The window of {result.window} {state}, with {_count(count, 'interruption')}."
        on = f"all {total:,}" if passed == total else f"{passed:,} of {total:,}"
        were = f"{hit:,} {'was' if hit == 1 else 'were'}" if hit else "None was"
        return f"The window of {result.window} is over on {on} servers. {were} interrupted."

    @property
    def shared(self) -> list[SharedInterruption]:
        """Those of the most nodes first."""
        found = [_as_one(group) for group in _groups(self.result.nodes)]
        return sorted((one for one in found if len(one.nodes) > 1), key=lambda one: -len(one.nodes))

    def against_leaving_out(self, nodes: Collection[str], start: datetime, end: datetime) -> str:
        """Signs that this was no outage from outside. With no `nodes`, on all."""
        named = set(nodes)
        lone: dict[str, None] = {}
        faults: dict[str, str] = {}
        for group in _groups(self.result.nodes):
            is_lone = len({node for node, _ in group}) == 1 and len(self.result.nodes) > 1
            for node, one in group:
                if (named and node not in named) or one.end <= start or end <= one.start:
                    continue
                if is_lone:
                    lone[node] = None
                if shows_a_fault(one):
                    faults.setdefault(node, one.cause)
        words = []
        if lone:
            each = "each " if len(lone) > 1 else ""
            words.append(
                f"{name_some(list(lone), 3)} {each}had an interruption in this time that no other "
                "server shared."
            )
        if faults:
            node, cause = next(iter(faults.items()))
            on = f" on {node}" if len(faults) > 1 else ""
            words.append(
                f"A fault stands beside the interruption of {name_some(list(faults), 3)}, so the "
                f"hardware may be its cause. The evidence{on}: {cause}"
            )
        return " ".join(words)


def _count(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' if count > 1 else ''}"


def _groups(windows: Sequence[WindowResult]) -> Iterator[list[tuple[str, Downtime]]]:
    downtimes = [(w.node, one) for w in windows for one in w.downtimes if not one.is_left_out]
    group: list[tuple[str, Downtime]] = []
    for node, one in sorted(downtimes, key=lambda pair: pair[1].start):
        if group and one.start - group[0][1].start > _TOGETHER:
            yield group
            group = []
        group.append((node, one))
    if group:
        yield group


def _as_one(group: Sequence[tuple[str, Downtime]]) -> SharedInterruption:
    ends = sorted(one.end for _, one in group)
    usual = ends[(len(ends) - 1) // 2]
    causes = [one.cause for _, one in group]
    return SharedInterruption(
        group[0][1].start,
        max(end for end in ends if end <= usual + _STRAGGLING),
        tuple(sorted({node for node, _ in group})),
        max(sorted(set(causes)), key=causes.count),
        tuple(sorted({node for node, one in group if shows_a_fault(one)})),
    )


#: Each kind of time has a shape of its own, for print without colour: its bars' tops and heights.
_SHAPES: dict[str, tuple[str, list[tuple[float, float]]]] = {
    "to-come": ("#7d8996", [(9.5, 1)]),
    "up": ("#17663a", [(7, 6)]),
    "down": ("#b0211a", [(0, 20)]),
    "left-out": ("#1a2430", [(0, 3), (17, 3)]),
}


def timeline(window: WindowResult) -> str:
    """As SVG, from the window's opening to its end."""
    length = window.ends - window.opened

    def place(time: datetime) -> float:
        return _WIDTH * ((time - window.opened) / length)

    bars, free_from = [_bars("to-come", place(window.reached), _WIDTH)], 0.0
    marks = []
    for one in window.downtimes:
        start = min(place(one.start), _WIDTH - _NARROWEST)
        end = max(place(one.end), start + _NARROWEST)
        bars.append(_bars("up", free_from, start))
        marks.append(_bars("left-out" if one.is_left_out else "down", start, end))
        free_from = max(free_from, end)
    bars.append(_bars("up", free_from, place(window.reached)))
    words = f"Timeline with {_count(window.interruptions, 'interruption')}"
    return _svg("".join((*bars, *marks)), f'role="img" aria-label="{words}"')


def key(kind: str) -> str:
    return _svg(_bars(kind, 0, _WIDTH), 'aria-hidden="true"')


def _bars(kind: str, start: float, end: float) -> str:
    colour, bars = _SHAPES[kind]
    return "".join(
        f'<rect class="{kind}" fill="{colour}" x="{start:.1f}" y="{top}" '
        f'width="{end - start:.1f}" height="{height}"/>'
        for top, height in bars
        if end > start
    )


def _svg(content: str, attributes: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="burn-in-line" viewBox="0 0 {_WIDTH} 20" '
        f'preserveAspectRatio="none" {attributes}>{content}</svg>'
    )
