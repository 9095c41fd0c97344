"""A run that broke off lacks its ending. That spoils no burn-in, as long as it hides no error."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from evidence import spans
from evidence.doubts import Doubt, Reason
from evidence.judging.burn_in.parts import Part
from evidence.judging.burn_in.windows import NodeWindow
from evidence.judging.evaluation import State
from evidence.measuring.burn_in.tallies import counts_events
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS, broke_off
from evidence.measuring.figures import Flag, Measurement
from evidence.measuring.validity import LOAD
from evidence.metrics import family, metric_named
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan

#: Something is not there. Any other doubt says that something is wrong.
_LACKS = (
    *(Reason.NO_DATA, Reason.MISSING_SUBJECT, Reason.TOO_FEW_SAMPLES, Reason.TOO_SHORT),
    *(Reason.UNAVAILABLE, Reason.GAP),
)
#: Only the first run starts cold, and one that hardly began reaches no plateau or full memory.
_OF_THE_START = ("validity.start_temperature", "validity.temperature_rise")
_OF_A_WHOLE_RUN = ("validity.plateau", "validity.memory_tested")


class Excuses:
    def __init__(self, plan: Plan, rule: Requirement, window: NodeWindow) -> None:
        self._plan, self._rule, self._window, self._node = plan, rule, window, window.node

    def __iter__(self) -> Iterator[tuple[str, Doubt]]:
        """Each doubt that does not hold on this node, with its run's id."""
        for place, part in enumerate(self._window.parts):
            for doubt in self._doubts(part):
                if self._is_a_cut(part, doubt) or (
                    doubt.reason in _LACKS and self._is_made_up_for(place, doubt)
                ):
                    yield part.run.id, doubt

    @property
    def cover_all_doubts(self) -> bool:
        return sum(len(self._doubts(part)) for part in self._window.parts) == len(list(self))

    @cached_property
    def runs_set_aside(self) -> set[str]:
        """Those whose figures say nothing of whether the test was valid."""
        parts, metric = self._window.parts, self._rule.metric
        if metric not in (*_OF_THE_START, *_OF_A_WHOLE_RUN):
            return set()
        kept = [part for part in parts if not self._has_hardly_begun(part)]
        if not self._are_most_of_the_test(kept):
            kept = parts
        if metric in _OF_THE_START:
            kept = kept[:1]
        return {part.run.id for part in parts} - {part.run.id for part in kept}

    def _has_hardly_begun(self, part: Part) -> bool:
        is_short = spans.length(part.stretches) <= self._window.false_start_length
        return is_short and self._broke_off(part)

    def _are_most_of_the_test(self, parts: Iterable[Part]) -> bool:
        course, ran = self._window.course, spans.joined((part.start, part.end) for part in parts)
        shown = spans.length(spans.within(ran, course.start, course.end))
        return shown > 0 and 2 * shown >= course.available

    def _measurement(self, part: Part) -> Measurement:
        return part.run.measured.measurements[self._rule.id]

    def _doubts(self, part: Part) -> list[Doubt]:
        return [one for one in self._measurement(part).doubts if self._node in one.nodes]

    def _broke_off(self, part: Part) -> bool:
        return broke_off(part.run.measured.run, self._window.stage)

    def _is_a_cut(self, part: Part, doubt: Doubt) -> bool:
        return doubt.reason is Reason.CUT_OFF and self._broke_off(part)

    def _is_sound(self, part: Part) -> bool:
        figures = self._measurement(part).figures
        is_own = figures.subjects.test(lambda one: one.tied and self._node in one.nodes)
        return (
            part.run.state is State.VALID
            and all(self._is_a_cut(part, doubt) for doubt in self._doubts(part))
            and bool((is_own & figures.has(Flag.JUDGED)).any())
        )

    def _is_made_up_for(self, place: int, doubt: Doubt) -> bool:
        parts, rule = self._window.parts, self._rule
        part, later = parts[place], parts[place + 1 :]
        if counts_events(self._plan, rule):
            return self._broke_off(part) and self._has_hidden_no_event(place, doubt)
        if rule.statistic == "increase":
            # The next reading shows what a counter did meanwhile, given one from before.
            has_a_start = any(self._measurement(one).tallies for one in parts[: place + 1])
            is_between = (has_a_start or not part.stretches) and any(map(self._is_sound, later))
            return self._broke_off(part) and is_between
        if part.run.id in self.runs_set_aside:
            return True
        is_validity = family(rule.metric) == "validity"
        if self._broke_off(part) and not (is_validity or metric_named(rule.metric).is_telemetry):
            return any(map(self._is_sound, parts))
        is_moot = is_validity and rule.metric != LOAD and self._has_hardly_begun(part)
        if not is_moot and self._had_time(part, is_validity=is_validity):
            return False
        # It ended before there was anything to measure. Such runs must not be most of the test.
        return self._are_most_of_the_test(filter(self._is_sound, parts))

    def _had_time(self, part: Part, *, is_validity: bool) -> bool:
        """Whether it went on beyond its warm-up, and so owes a figure."""
        is_by_readings = self._broke_off(part) or (is_validity and part.rows is not None)
        lasted = spans.length(part.stretches) if is_by_readings else part.end - part.start
        return lasted > self._warm_up() + LONGEST_HOLE_MS

    def _has_hidden_no_event(self, place: int, doubt: Doubt) -> bool:
        parts = self._window.parts
        part = parts[place]
        if doubt.reason is not Reason.NO_DATA or not any(map(self._is_sound, parts)):
            return False
        never_began = part.uptime.last_row is None and part.end - part.start <= LONGEST_HOLE_MS
        is_only_cut = doubt.is_explained and any(
            self._is_a_cut(part, d) for d in self._doubts(part)
        )
        # A restart wipes the kernel's log. The BMC's lasts, and the next run begins by reading it.
        is_read_later = family(self._rule.metric) == "sel" and any(
            self._node in self._measurement(p).logged_before for p in parts[place + 1 :]
        )
        return never_began or is_only_cut or is_read_later

    def _warm_up(self) -> int:
        warm_up = self._window.stage.warm_up
        return round(warm_up.amount * 1000) if warm_up and warm_up.dimension == "time" else 0
