import io
import json
import zipfile
from datetime import datetime

import pytest

from evidence.errors import UnknownFormat, UnreadableOutput
from tests.evidence.formats.saving import facts, read, values, workbook, zipped

CLEAN = """\
metric,value,unit,gpu,time
gpu.power,612.5,W,0,2026-04-17T09:15:00
gpu.power,1204,W,1,2026-04-17T09:15:00
"""
MOMENT = datetime.fromisoformat("2026-04-17T09:15:00")
ROWS = [["gpu.power", 612.5, "W", 0, MOMENT], ["gpu.power", 1204, "W", 1, MOMENT]]
NAMES = ["metric", "value", "unit", "gpu", "time"]
RECORDS = [dict(zip(NAMES, [*row[:4], MOMENT.isoformat()], strict=True)) for row in ROWS]

SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "german": "sep=;\nMetric;Value;Unit;GPU;Time\nGPU.Power;612,5;W;0;17.04.2026 09:15\n"
    "gpu.power;1.204;W;1;17.04.2026 09:15\n",
    "american": "METRIC,VALUE,UNIT,GPU,Date,Time\ngpu.power,612.50,W,0.0,4/17/2026,9:15 AM\n"
    'gpu.power,"1,204",W,1.0,4/17/2026,9:15 AM\n',
    "titles and gaps": "Acceptance, day 2\n,,,,\n\n" + CLEAN.replace(":00\n", ":00,,\n,,,,\n\n"),
    "notes": CLEAN + "# checked\nExported from the lab sheet\nTotal,1816.5,,,\n",
    "repeated header": CLEAN.replace(
        "\ngpu.power,12", "\nmetric,value,unit,gpu,time\ngpu.power,12"
    ),
    "row numbers": "".join(
        f"{n},{line}\n" for n, line in zip(["", 0, 1], CLEAN.split(), strict=True)
    ),
    "unit in cells": CLEAN.replace(",unit", "").replace(",W", " W"),
    "wide": "Time,GPU,gpu.power [W]\n2026-04-17 09:15,0,612.5\n2026-04-17 09:15,1,1204\n",
    "wide with a row of units": "time;gpu;gpu.power\n;;[w]\n2026-04-17 09:15;0;612,5\n"
    "2026-04-17 09:15;1;1204\n",
    "full-width": CLEAN.replace("612.5,W,0", "６１２．５,Ｗ,０"),
    "json lines with a comment": "# day 2\n" + "".join(json.dumps(r) + "\n" for r in RECORDS),
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json list": json.dumps(RECORDS, indent=1),
    "xlsx": workbook(one=[["Day 2"], [], NAMES, ROWS[0], [], ROWS[1]]),
    "xlsx, indented": workbook(one=[[None, *row] for row in [NAMES, *ROWS]]),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(how):
    reading = read(SAVED[how])

    assert facts(reading) == facts(read(CLEAN))
    assert len(reading) == 2
    assert not reading.outputs[0].cut_off


@pytest.mark.parametrize(
    ("metric", "cell", "expected"),
    [
        *(("app.x", cell, None) for cell in ("", "NaN", "-inf", "N/A", "#DIV/0!", "1e999")),
        ("app.x", "0", 0),
        ("app.x", "−1.5E+3", -1500),
        ("app.x", "1.234", 1.234),
        ("app.x", '"0,125"', 0.125),
        ("app.x", '"1,234,567"', 1234567),
        ("app.x", '"1\u202f234,5"', 1234.5),
        ("app.x", "1'234.5", 1234.5),
        ("app.x", "TRUE", True),
        ("app.x", "Failed", "fail"),
        ("app.x", "NV18", "NV18"),
        ("app.x", "0042", "0042"),
        ("app.x", "535.104.05", "535.104.05"),
        ("driver.version", "12.10", "12.10"),
        ("gpu.serial", "1652223001234", "1652223001234"),
    ],
)
def test_values(metric, cell, expected):
    (value,) = values(read(f"metric,value\n{metric},{cell}\n"))

    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('metric,value\na,"1,234"\n', "Line 2, a: '1,234' could be 1.2340 or 1234"),
        ("metric;value\na;5\na;1.234\n", "Line 3, a: '1.234' could be"),
        ("metric;value\na;0,5\na;0.5\na;1,234\n", "Line 4, a: '1,234' could be"),
        ("metric,value,time\na,1,01/02/2026 10:00\n", "Line 2: .* is ambiguous"),
        ("metric,value\na,1,5\n", "Line 2 has 3 cells, but the header has 2"),
        ("metric,value,unit\na,1,5\n", "Line 2: the unit is '5'"),
        ("metric,value\na,10\na,1O\n", "Line 3, a: '1O' is not a number"),
        ("metric,value,unit\na,fast,W\n", "Line 2, a: 'fast' is not a number"),
        ("metric,value,unit\na,5 kW,W\n", "is in kW, but its unit is given as W"),
        ("metric,value\n,5\n", "Line 2 names no metric"),
        ("metric,gpu,value\na,5\n", "Line 2 has 2 of the header's 3 cells"),
        ("metric,value,Value\na,1,2\n", "two columns named 'value'"),
        ("metric,value,\na,1,2\n", "column 3, which has no name"),
        ("metric,value\na,1\nvalue,metric\n2,a\n", "Line 3 starts a table with other columns"),
        ('metric,value\na,"1\na,2\n', "Line 2: a quotation mark is never closed"),
        ('{"metric": "a", "value": 1}\n{"metric": oops}\n', "Line 2 is not valid JSON"),
        ('{"metric": "a", "value": 1, "value": 2}\n', "two columns named 'value'"),
    ],
)
def test_doubt_is_refused_with_its_place(text, message):
    with pytest.raises(UnreadableOutput, match=message) as refusal:
        read(text)

    assert not isinstance(refusal.value, UnknownFormat)


@pytest.mark.parametrize(
    "text",
    [
        "Item,Weight (kg),Discount (%)\nrack,310,5\n",
        "Model,Memory (GB),Price (USD)\nX1,80,100\n",
        "name,serial\nswitch,X1\n",
        "host,example.org\nlogin,up\n",
        '{"service.name": "api", "took": 5}\n',
    ],
)
def test_an_unrelated_table_is_left_alone(text):
    with pytest.raises(UnknownFormat):
        read(text)


def test_any_wide_table_is_read_on_request():
    reading = read("Model,Memory (GB)\nX1,80\n", format="measurements")

    assert facts(reading) == [("memory", (("model", "X1"),), 80, "GB", None)]


def test_one_clear_date_settles_the_others():
    reading = read("metric,value,time\na,1,12/04/2026 23:59\na,2,13/04/2026 00:01\n")

    assert [row["time"][:10] for row in reading.observations()] == ["2026-04-12", "2026-04-13"]


def test_zones_units_and_absent_labels_may_vary_by_row():
    text = (
        "metric,value,unit,time,gpu\na,1,s,2026-04-17T09:00:00+02:00,\na,2,s,2026-04-17 09:00,3\n"
    )

    assert facts(read(text + "a,3,ms\n")) == [
        ("a", (("gpu", "3"),), 2, "s", "2026-04-17T09:00:00"),
        ("a", (), 1, "s", "2026-04-17T07:00:00+00:00"),
        ("a", (), 3, "ms", None),
    ]


def test_a_cell_of_several_lines_does_not_shift_line_numbers():
    reading = read('metric,value,note\na,1,"two\nlines"\na,2,\n')

    assert [row["line"] for row in reading.observations()] == [2, 4]


def test_a_long_table_reads_as_its_rows_do_one_by_one():
    cells = [f"{n * 1.37:.3f}" for n in range(300)] + ["-4", "1e3", "", "nan", "7 W", "1 234"]

    together = values(read("metric,value,unit\n" + "".join(f"a,{cell},W\n" for cell in cells)))

    assert together == [*(round(n * 1.37, 3) for n in range(300)), -4, 1000, None, None, 7, 1234]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("metric,value,unit\na,905,W\na,9", [905]),
        ("metric,value,unit\na,905,GB/s\na,910,G", [905]),
        ("metric,value\na,905\na,910\na,915\na,9", [905, 910, 915]),
        ("metric,value\na,905\na,9.", [905]),
        ('{"metric": "a", "value": 905}\n{"metric": "a", "value": 9', [905]),
    ],
)
def test_a_row_that_looks_cut_is_left_out(text, expected):
    reading = read(text)

    assert values(reading) == expected
    assert reading.outputs[0].cut_off


def test_a_sheet_gives_what_it_shows_without_rounding():
    rows = [["metric", "value"], ["train.mfu", 0.415], ["driver.version", 12.1], ["app.x", 1.239]]

    reading = read(workbook({"B2": "0%", "B3": "0.00", "B4": "0.00"}, one=rows))

    assert [(row["value"], row["unit"], row["line"]) for row in reading.observations()] == [
        (41.5, "%", 2),
        ("12.10", None, 3),
        (1.239, None, 4),
    ]


def test_every_sheet_is_read():
    reading = read(workbook(a=[NAMES, ROWS[0]], cover=[["Day 2"]], b=[NAMES, ROWS[1]]))

    assert [output.member for output in reading.outputs] == ["a", "b"]


def test_xml_entities_in_a_workbook_are_refused():
    with zipfile.ZipFile(io.BytesIO(workbook(one=[NAMES, *ROWS]))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    files[sheet] = b'<!DOCTYPE x [<!ENTITY a "612.5">]>' + files[sheet].replace(b"612.5", b"&a;")

    with pytest.raises(UnreadableOutput, match="XML entities"):
        read(zipped(files))
