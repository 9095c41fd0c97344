"""A distribution as SVG that takes its width and its colours from the page."""

import math
from collections.abc import Callable, Iterator
from html import escape

from evidence.judging.evaluation import Verdict
from evidence.units import show_value
from evidence.views.distribution import Distribution, Heap

#: Up to so many values are dots. More are the bars of a histogram.
_MOST_DOTS = 16
#: From a value to its place, in per cent of the width.
Scale = Callable[[float], float]


def gauge(values: Distribution, *, is_large: bool = False) -> str:
    """What breaks a limit is marked by its shape as well, however few such values there are."""
    place = _scale(values)
    top, floor = (24, 132) if is_large else (0, 26)
    parts = [
        *_limits(values, place, top, floor),
        f'<line class="axis" x2="100%" y1="{floor}" y2="{floor}"/>',
        *_heaps(values, place, top, floor),
        *(_labels(values, place, floor) if is_large else ()),
    ]
    return (
        f'<svg class="gauge{" large" if is_large else ""}" role="img" '
        f'aria-label="{escape(in_words(values))}">{"".join(parts)}</svg>'
    )


def in_words(values: Distribution) -> str:
    lowest, middle, highest = (
        _shown(one, values) for one in (values.lowest, values.median, values.highest)
    )
    noun = "spread" if values.is_of_spreads else "value"
    if values.count == 1:
        return f"One {noun}, {lowest}."
    if values.is_by_node:
        span = f"all are {lowest}" if lowest == highest else f"from {lowest} to {highest}"
        return f"One value for each server: {span}."
    if lowest == highest:
        return f"{values.count:,} {noun}s, all {lowest}."
    return f"{values.count:,} {noun}s from {lowest} to {highest}. The middle one is {middle}."


def _shown(value: float, values: Distribution) -> str:
    is_whole = float(value).is_integer() and abs(value) < 1e15
    return show_value(int(value) if is_whole else value, values.unit)


def _scale(values: Distribution) -> Scale:
    ends = [values.lowest, values.highest, *(limit.value for limit in values.limits)]
    middle = (min(ends) + max(ends)) / 2
    # Values that nearly agree are not torn apart, and one close to its limit looks close.
    span = max(max(ends) - min(ends), abs(middle) / 10) or 1
    return lambda value: round(50 + 76 * (value - middle) / span, 1)


def _limits(values: Distribution, place: Scale, top: int, floor: int) -> Iterator[str]:
    for limit in sorted(values.limits, key=lambda one: not one.only_warns):
        at, tone = place(limit.value), "warn" if limit.only_warns else "fail"
        left, width = (0, at) if limit.is_floor else (at, 100 - at)
        yield (
            f'<rect class="{tone}" x="{left:g}%" width="{width:.1f}%" y="{top}" '
            f'height="{floor - top}"/>'
            f'<line class="{tone}" x1="{at:g}%" x2="{at:g}%" y1="{top}" y2="{floor}"/>'
        )


def _heaps(values: Distribution, place: Scale, top: int, floor: int) -> Iterator[str]:
    tallest, room = max(heap.count for heap in values.heaps), floor - top
    has_bars = values.count > _MOST_DOTS

    def height(heap: Heap) -> float:
        if not has_bars:
            return room / 2
        return round(max((room * 0.9 - 8) * math.sqrt(heap.count / tallest), 2), 1)

    for verdict in reversed(Verdict):
        heaps = [heap for heap in values.heaps if heap.verdict is verdict]
        is_breach = verdict in (Verdict.FAIL, Verdict.WARN)
        if heaps and (has_bars or not is_breach):
            steps = "".join(
                f"M{place(heap.middle):g} {floor - height(heap):g}"
                + (f"V{floor}" if has_bars else "h.01")
                for heap in heaps
            )
            yield (
                f'<svg viewBox="0 0 100 {floor}" height="{floor}" preserveAspectRatio="none">'
                f'<path class="{verdict} {"bars" if has_bars else "dots"}" d="{steps}"/></svg>'
            )
        for heap in heaps if is_breach else ():
            down = floor - height(heap) + (-2 if has_bars else 5)
            yield (
                f'<text class="{verdict}" x="{place(heap.middle):g}%" y="{down:g}">'
                f"{verdict.symbol}</text>"
            )


def _labels(values: Distribution, place: Scale, floor: int) -> Iterator[str]:
    """Limits are named above, and the lowest and highest value below."""
    taken: list[float] = []
    for limit in sorted(values.limits, key=lambda one: one.only_warns):
        at = place(limit.value)
        if all(abs(at - other) > 24 for other in taken):
            taken.append(at)
            yield _label(at, 16, _shown(limit.value, values), "limit")
    left, right = place(values.lowest), place(values.highest)
    lowest, highest = _shown(values.lowest, values), _shown(values.highest, values)
    if right - left > 30:
        yield _label(left, floor + 18, lowest)
        yield _label(right, floor + 18, highest)
    else:
        words = lowest if lowest == highest else f"{lowest} to {highest}"
        yield _label((left + right) / 2, floor + 18, words)


def _label(at: float, down: int, words: str, kind: str = "") -> str:
    return f'<text class="label {kind}" x="{at:.1f}%" y="{down}">{escape(words)}</text>'
