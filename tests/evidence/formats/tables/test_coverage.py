"""What a table says of itself. Every table here is synthetic."""

import csv
import io
import random

import numpy as np
import pytest

from evidence.errors import UnreadableOutput
from evidence.formats import names_in
from evidence.formats.patterns import LinePattern
from evidence.formats.tables.grid import read_grid
from evidence.formats.text import Block
from evidence.outputs import Ending
from tests.evidence.formats.saving import read, saved, values, workbook


def coverage(text, **options):
    (output,) = read(text, **options).outputs
    return output.coverage


def problems(text, **options):
    return [
        (one.severity, one.line, one.metrics and set(one.metrics), one.labels)
        for one in coverage(text, **options).problems
    ]


def series(cells, metric="app.wait"):
    return "metric,value\n" + "\n".join(f"{metric},{cell}" for cell in cells.split(" "))


@pytest.mark.parametrize("column", ["node", "host", "Hostname"])
def test_a_table_names_its_hosts_and_cards(column):
    covered = coverage(f"{column},gpu,gpu.power (W)\nn1,0,5\nn2,1,6\nn1,0,7\n")

    assert covered.hosts == ("n1", "n2")
    assert [(host, card.index) for host, card in covered.cards] == [("n1", "0"), ("n2", "1")]


@pytest.mark.parametrize(
    "text",
    [
        *map(series, ["1010 1012 1008", "95 102 98", "0 3 0", "41.5", "612.5 598.2 600"]),
        *map(series, ["1.50 1.25 1.75", "skipped skipped skipped pass", "false true"]),
        series("1010", "train.throughput"),
        series("0", "app.errors"),
        "metric,value,unit\napp.wait,41,ms",
        "metric,value,gpu\napp.wait,41,0",
        "metric,value,unit\napp.wait,41,ms\nExported from the lab sheet",
    ],
)
def test_a_last_row_that_is_plainly_whole_needs_no_newline(text):
    assert values(read(text)) == values(read(text + "\n"))
    assert (coverage(text).ending, problems(text)) == (Ending.OPEN, [])


@pytest.mark.parametrize(
    "cells", ["1010 1012 640", "95 1020 102", "1.50 1.25 1.7", "1e-10 2e-1", "0.5 0", "true fals"]
)
def test_a_last_value_that_may_have_lost_its_end_is_a_cut(cells):
    assert len(values(read(series(cells)))) == cells.count(" ")
    assert coverage(series(cells)).ending is Ending.CUT


def test_a_last_number_with_nothing_to_compare_doubts_only_its_metric():
    text = "metric,value\napp.rate,7\napp.wait,41"

    assert values(read(text)) == [7, 41]
    assert problems(text) == [("left_out", 3, {"app.wait"}, {})]


@pytest.mark.parametrize(
    ("row", "metrics"),
    [("b,1,5,6", {"b"}), ("b,1", {"b"}), ("b,0,5a,1,7", None), ("b", None), ("#b,0,9", {"b"})],
)
def test_a_row_that_is_left_out_doubts_what_it_may_hold(row, metrics):
    text = f"metric,gpu,value\na,0,1\n{row}\na,1,2\n"

    assert values(read(text)) == [1, 2]
    assert problems(text) == [("left_out", 3, metrics, {})]


def test_titles_notes_blanks_and_totals_are_no_problems():
    text = "Day 2\nmetric,value\na,1\n\n,\n# checked, twice\nPump was off\nTotal,1\n"

    assert (values(read(text)), problems(text)) == ([1], [])


@pytest.mark.parametrize("text", ["app.x,9\nmetric,value\napp.x,1\n", "1,9\nstep,app.x (s)\n2,1\n"])
def test_a_row_above_the_header_is_no_title(text):
    assert problems(text) == [("left_out", 1, {"app.x"}, {})]
    assert problems("Nodes,16\n" + text.partition("\n")[2]) == []


def test_a_table_above_another_is_no_title():
    with pytest.raises(UnreadableOutput, match="Line 3"):
        read("gpu,gpu.power (W)\n0,900\nmetric,value\ngpu.power,5\n")


def test_a_name_with_no_value_is_not_taken_for_a_note():
    assert values(read("metric,value\nwait time,1\nwait time,\n")) == [1, None]


def test_a_crash_printed_into_a_table_is_a_failure():
    text = "metric,value\na,1\nRuntimeError: CUDA error: an illegal memory access\n"

    assert problems(text) == [("failed", 3, None, {})]


@pytest.mark.parametrize(
    ("status", "severity", "metric"),
    [
        *((word, "failed", "burn") for word in ("FAILED", "error", "timed out", "FALSE")),
        ("Warning", "warned", "burn.rate"),
        ("skipped", "skipped", "burn.rate"),
    ],
)
def test_a_rows_status_bears_on_its_subject(status, severity, metric):
    text = f"step,gpu,burn.rate (Gflop/s),Result\n1,0,51,OK\n1,1,51,{status}\n2,1,51,{status}\n"

    assert problems(text) == [(severity, 3, {metric}, {"gpu": "1"})]


@pytest.mark.parametrize(
    ("losses", "line"),
    [("2 1.5 NaN 1", 4), ("2 1.5   ", 4), ("nan nan", 2), ("nan 2 1", None), ("2   1  ", None)],
)
def test_a_loss_that_is_lost_fails_the_training(losses, line):
    expected = [("failed", line, {"train"}, {})] if line else []

    assert problems(series(losses, "train.loss") + "\n") == expected


def test_a_patterns_loss_and_status_count_too():
    pattern = LinePattern(r"^got (?P<value>\S+) (?P<status>\w+)", "Train.Loss")

    assert problems("got 2 ok\ngot nan warn\n", patterns=[pattern]) == [
        ("failed", 2, {"train"}, {}),
        ("warned", 2, {"train.loss"}, {}),
    ]


@pytest.mark.parametrize("text", ["metric,value\napp.TTFT,41\n", "step,App.TTFT (ms)\n1,41\n"])
def test_a_metrics_name_is_in_lower_case(text):
    assert values(read(text), "app.ttft") == [41]


def test_lanes_and_generations_are_numbers():
    assert values(read("gpu,pcie.width,pcie.generation\n0,x16,Gen5\n1,8,4\n")) == [16, 8, 5, 4]


def test_a_wide_tables_columns_share_their_rows():
    rows = "".join(f"2026-04-17T09:15:0{n}+02:00,{n},5,false\n" for n in range(3))

    power, event = read("time,gpu,gpu.power (W),gpu.clock_event\n" + rows).outputs[0].batches

    assert power.times is event.times
    assert power.lines is event.lines
    assert power.labels["gpu"] is event.labels["gpu"]
    assert event.values.dtype == bool
    assert power.times[0] == np.datetime64("2026-04-17T07:15:00")


@pytest.mark.parametrize("seed", range(10))
def test_cells_are_cut_as_the_csv_module_cuts_them(seed):
    dice = random.Random(seed)
    alphabet = 'aé1,"' if seed % 2 else "aé1"
    lengths = [0, 1, 7, 8, 9, 16, 40, 200][: 3 + seed]
    cells = ["".join(dice.choices(alphabet, k=dice.choice(lengths))) for _ in range(30)]
    rows = [["x", *dice.choices(cells, k=dice.choice([1, 2, 2, 2]))] for _ in range(200)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    lines = list(enumerate(text.getvalue().splitlines(), start=1))
    blocks = [Block.of(lines[at : at + 7]) for at in range(0, 200, 7)]

    grid = read_grid(blocks, ",", 3, range(3), pad=True)

    assert [grid.row(at) for at in range(200)] == [[*row, ""][:3] for row in rows]


def test_an_unreadable_table_shows_which_metrics_it_may_hold():
    text = "time,Train step time (s),gpu.clock_event{reason=idle}\nsoon,1,false\n"
    with pytest.raises(UnreadableOutput):
        read(text, format="measurements")

    with saved(text) as path:
        assert {"trainsteptime", "gpuclockevent"} <= names_in(path)
        assert "gpupower" not in names_in(path)
    for opaque in ('{"metric": "\\u0061"}', workbook(one=[["metric"]])):
        with saved(opaque) as path:
            assert names_in(path) is None
