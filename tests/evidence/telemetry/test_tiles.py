import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evidence.cards import Card
from evidence.measuring.timeline import Line
from evidence.views.pictures import telemetry
from evidence.views.study import Study
from evidence.views.tiles import CELLS, Channel, tiles_of

SOAK = 72 * 3600


def drawable(seconds, values, length, hold=3):
    """A card's clock, and the tiles that are asked for."""
    tiles, asked = list(tiles_of([Line(seconds, values)], length)), []

    def source(level, places):
        asked.extend(places)
        return {one.place: one.data for one in tiles if one.level == level and one.place in places}

    channel = Channel(0, "gpu.sm_clock", Card(index="0"), "MHz", hold)
    return Study("r1", "load", length, channels=(channel,), tiles=source), asked


@settings(max_examples=25, deadline=None)
@given(dip=st.integers(0, SOAK), share=st.floats(0, 1))
@example(dip=0, share=0)
@example(dip=SOAK, share=1)
@example(dip=16 * CELLS - 1, share=1)
@example(dip=16 * CELLS, share=0)
def test_a_dip_of_one_second_in_72_hours_shows_at_every_zoom(dip, share):
    seconds = np.arange(SOAK + 1.0)
    study, asked = drawable(seconds, np.where(seconds == dip, 900.0, 1980.0), SOAK)

    for span in (5, 601, CELLS - 1, CELLS, 4 * CELLS - 1, 30_000, 100_000, SOAK):
        start = min(max(dip - round(share * span), 0), SOAK - span)
        asked.clear()
        [picture] = telemetry.section(study, "n1", (start, start + span)).pictures

        assert len(asked) <= 3
        steps = re.search(r'<path d="([^"]*)" fill="none" stroke="#1f5fa8"', picture.svg)[1]
        points = [re.split("[ V]", step) for step in re.split("[ML]", steps)[1:]]
        x, *_, y = map(float, max(points, key=lambda point: float(point[-1])))
        plot = telemetry.Plot(0, 1980, telemetry.WIDTH, 130)
        assert y == pytest.approx(plot.y(900), abs=0.1)
        assert x == pytest.approx(plot.x((dip - start) / span), abs=2 + 450 / span)


@settings(max_examples=40, deadline=None)
@given(
    length=st.sampled_from([2, 100.5, CELLS, 3 * CELLS + 0.25, SOAK, 10**9]),
    readings=st.lists(st.tuples(st.floats(0, 1), st.integers(-999, 999)), min_size=1, max_size=30),
    edges=st.tuples(st.floats(0, 1), st.floats(0, 1)),
    count=st.sampled_from([1, 200, 600]),
)
def test_each_reading_lies_within_its_column_however_uneven_they_are(
    length, readings, edges, count
):
    seconds, values = np.array(sorted(readings), float).T * [[length], [1]]
    start, end = sorted(edge * length for edge in edges)

    middles, [lows], [highs] = drawable(seconds, values, length)[0].columns((start, end), count)

    assert len(middles) <= count
    assert {*lows[~np.isnan(lows)], *highs[~np.isnan(highs)]} <= set(values)
    for second, value in zip(seconds, values, strict=True):
        if start <= second <= end:
            column = np.abs(middles - int(second) - 0.25).argmin()
            assert lows[column] <= value <= highs[column]


def test_a_reading_stands_until_the_next_but_a_hole_stays_a_hole():
    seconds = np.array([*range(0, 2050, 10), *range(2400, 3000, 10)], float)
    study, _ = drawable(seconds, seconds, 3000, hold=30)

    def lows(start, end):
        return study.columns((start, end), 600).lows[0]

    assert list(lows(2048, 2052)) == [2040] * 5
    assert np.isnan(lows(2071, 2399)).all()
    [picture] = telemetry.section(study, "n1").pictures
    assert re.search(r'd="M[^M"]*M[^M"]*" fill="none" stroke="#1f5fa8"', picture.svg)


@pytest.mark.parametrize("window", [(0, 8000), (7776, 10_800), None])
def test_the_caption_names_a_dip_at_a_windows_edge_but_not_the_runs_start(window):
    seconds = np.arange(SOAK + 1.0)
    clocks = np.where(seconds < 60, 200.0, 1980.0), np.where(seconds == 7777, 900.0, 1980.0)
    tiles = list(tiles_of([Line(seconds, own) for own in clocks], SOAK))
    channels = tuple(Channel(n, "gpu.sm_clock", Card(index=str(n)), "MHz", 3) for n in (0, 1))

    def source(level, places):
        return {one.place: one.data for one in tiles if one.level == level and one.place in places}

    study = Study("r1", "load", SOAK, channels=channels, tiles=source)
    [picture] = telemetry.section(study, "n1", window).pictures

    assert "Lowest: card 1, at 900 MHz." in picture.caption
