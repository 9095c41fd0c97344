"""A run that broke off lacks its ending. That spoils no burn-in, as long as it hides no error."""

from collections.abc import Iterator

from evidence import spans
from evidence.doubts import Doubt, Reason
from evidence.judging.burn_in.windows import NodeWindow, Part
from evidence.judging.evaluation import State
from evidence.measuring.burn_in.tallies import counts_events
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS, broke_off
from evidence.measuring.figures import Flag, Measurement
from evidence.metrics import family, metric_named
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan

#: Something is not there. Any other doubt says that something is wrong.
_LACKS = (
    *(Reason.NO_DATA, Reason.MISSING_SUBJECT, Reason.TOO_FEW_SAMPLES, Reason.TOO_SHORT),
    *(Reason.UNAVAILABLE, Reason.GAP),
)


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
        is_telemetry = metric_named(rule.metric).is_telemetry or family(rule.metric) == "validity"
        if self._broke_off(part) and not is_telemetry:
            return any(map(self._is_sound, parts))
        if spans.length(part.stretches) > self._warm_up() + LONGEST_HOLE_MS:
            return False
        if not self._broke_off(part) and part.end - part.start > self._warm_up() + LONGEST_HOLE_MS:
            return False
        # It ended before there was anything to measure. Such runs must not be most of the test.
        shown = spans.length(spans.joined((p.start, p.end) for p in parts if self._is_sound(p)))
        return shown > 0 and 2 * shown >= self._window.course.available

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
