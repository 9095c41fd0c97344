"""The sheets here are made up, in the manner of tenders' annexes."""

import io
import random

import openpyxl
import pytest

from evidence.documents.model import document_from
from evidence.errors import InvalidDocument
from evidence.metrics import METRICS
from evidence.plan import spreadsheet, suggestions
from evidence.plan.obstacles import obstacles
from evidence.plan.questions import questions
from evidence.plan.schema import Plan
from evidence.plan.sheet_rows import merged, requirements_from
from evidence.plan.typed_criteria import Unclear, read_criterion


def rows_of(content, source=""):
    content = content.encode() if isinstance(content, str) else content
    sheets = spreadsheet.read_sheets(content)
    chosen = [one for one in sheets if one.looks_like_a_matrix] or sheets
    return [row for one in chosen for row in requirements_from(one, one.guesses, source)]


def between(low, high):
    return {"at_least": low, "at_most": high}


READ = {
    "Pass": {"equals": "Pass"},
    "PASS/FAIL": {"equals": "pass"},
    "Enabled": {"equals": "Enabled"},
    "0": {"equals": "0"},
    "0 errors": {"equals": "0"},
    "No errors": {"equals": "0"},
    "650-700": between("650", "700"),
    "650 – 700 W": between("650 W", "700 W"),
    "between 18 and 27 °C": between("18 °C", "27 °C"),
    "-5 to 5 ms": between("-5 ms", "5 ms"),
    "≥ 650 W, ≤ 700 W": between("650 W", "700 W"),
    "700 W ±3%": between("679 W", "721 W"),
    "12,5 +/- 0,5 V": between("12 V", "13 V"),
    "not more than 3": {"at_most": "3"},
    "Not less than 3": {"at_least": "3"},
    "no fewer than 8 GPUs": {"at_least": "8"},
    "Shall not exceed 85°C.": {"at_most": "85 °C"},
    "must not be below 40 %": {"at_least": "40 %"},
    "greater than or equal to 76 000 tokens/s": {"at_least": "76000 tokens/s"},
    "less than 2,5 µs": {"below": "2.5 µs"},
    "up to 30 min": {"at_most": "30 min"},
    "350 GB/s min.": {"at_least": "350 GB/s"},
    "85 max": {"at_most": "85"},
    "350+": {"at_least": "350"},
    "Min. 26.562 GB/s": {"at_least": "26.562 GB/s"},
    "< 1e-12": {"below": "1e-12"},
    "≥ 95% of baseline": {"at_least": "95 %", "relative_to": "baseline"},
    "within 3% of the fleet median": between("97 %", "103 %") | {"relative_to": "peers"},
    "≥ 550.54.15": {"version_at_least": "550.54.15"},
    "12.4 or later": {"version_at_least": "12.4"},
    "NVIDIA H100 80GB HBM3": {"equals": "NVIDIA H100 80GB HBM3"},
    "MI300X or MI325X": {"one_of": ["MI300X", "MI325X"]},
    "x16": {"equals": "x16"},
}


@pytest.mark.parametrize("text", READ)
def test_a_criterion_is_read_as_buyers_write_it(text):
    assert read_criterion(text) == READ[text]


@pytest.mark.parametrize(
    "text",
    [
        *("350", "30 min", "±3%", "within 5 %", "550.54.15", "TBD", "About 350 GB/s", "700-650"),
        *("≥ 1,200 W", "≥ 1.200 W", "≤ 3 per hour", "≥ 90 % of peak", "350 or better", "-"),
        *("≥ 1; ≥ 2", "≥ 350 and stable", "95 % ± 3 %", "not 3", "Minor errors", "< 10^-12"),
        *("must not be 0", "≥ 8 x 400 Gb/s", "Höchstens 3"),
    ],
)
def test_what_could_mean_two_things_is_not_guessed(text):
    with pytest.raises(Unclear):
        read_criterion(text)


def tender():
    book, content = openpyxl.Workbook(), io.BytesIO()
    sheets = {
        "Cover": [["Tender 2026/114"], ["Prepared by", "Procurement"], ["Revision", "C"]],
        "Servers": [
            ["Annex 4: acceptance criteria"],
            [],
            ["No.", "Parameter", "Requirement", "Unit", "M/O", "Responsible", "owner"],
            ["A. Hardware"],
            [1, "GPU model", "NVIDIA H100 80GB HBM3", None, "M", "Supplier", "J. Weber"],
            [2, "Number of GPUs", 8, "pcs", "M"],
            [3, "CUDA version", "≥ 12.4", None, "M"],
            ["B. Under load"],
            [4, "ECC errors", 0, None, "M", "Both"],
            [5, "Power draw", "650-700", "W", "M"],
            [6, "Xid errors", "not more than 3", None, "M"],
            [7, "Compute rate", "±3%", None, "M"],
            [8, "DCGM diagnostics", "Pass", None, "M"],
            [9, "Fan speed", "≤ 80,5", "%", "Optional"],
            [10, "Rails and cable arms are supplied", "Yes", None, "M"],
        ],
        "Network": [
            ["ID", "Test", "Limit", None, "Unit"],
            [None, None, "Min", "Max"],
            [1, "NCCL all-reduce", 350.5, "-", "GB/s"],
            [2, "InfiniBand latency", None, 2, "us"],
        ],
    }
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in ("A1:G1", "A4:G4", "A8:G8", "F9:F11"):
        book["Servers"].merge_cells(cells)
    book.save(content)
    return content.getvalue()


def first_answers(row):
    while asked := list(questions(row, {})):
        row = asked[0].answers[0].item
    return row


def plan_of(rows):
    stages = {name: {} for row in rows for name in row.get("stage", ())}
    system = {"nodes": "n[1-4]", "gpus_per_node": 8}
    return document_from(
        Plan, {"title": "T", "system": system, "stages": stages, "requirements": rows}
    )


def test_a_tender_is_taken_in_whole_and_its_first_answers_make_a_plan():
    rows, _ = merged([], rows_of(tender(), "specification"))

    assert [row["id"] for row in rows] == [*map(str, range(1, 11)), "1 (2)", "2 (2)"]
    assert [row["id"] for row in rows if "unsettled" in row] == ["2", "7"]
    assert not any("metric" in row for row in rows)
    assert rows[5]["notes"] == {"Responsible": "Both", "Section": "B. Under load"}
    assert (rows[8]["informational"], rows[8]["notes"]["Requirement"]) == ("true", "≤ 80,5 %")
    plan = plan_of(list(map(first_answers, rows)))
    assert [(one.metric, one.statistic, one.each) for one in plan.requirements] == [
        ("gpu.model", "every", "gpu"),
        ("validity.card_count", "every", "node"),
        ("cuda.version", "every", "node"),
        ("ecc.uncorrected", "increase", "gpu"),
        ("gpu.power", "every", "gpu"),
        ("kernel.xid", "count", "node"),
        ("burn.rate", "median", "gpu"),
        ("diag.status", "every", "gpu"),
        ("gpu.fan_speed", "every", "gpu"),
        ("attested", "every", "node"),
        ("nccl.busbw", "max", "node"),
        ("rdma.latency", "every", "node"),
    ]
    assert plan.requirements[2].version_at_least == "12.4"
    assert str(plan.requirements[10].at_least) == "350.5 GB/s"
    assert obstacles(plan) == []


@pytest.mark.parametrize("write", [spreadsheet.as_csv, spreadsheet.as_workbook])
def test_an_unfinished_draft_comes_back_from_its_export(write):
    rows, _ = merged([], rows_of(tender(), "specification"))

    assert rows_of(write(rows)) == rows


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("Check;Operator;Value;Unit\nA;≥;350,5;GB/s", {"at_least": "350.5 GB/s"}),
        ("Check,Nominal,Tolerance,Unit\nA,700,3%,W", between("679 W", "721 W")),
        ("Check,Nominal,Tolerance,Unit\nA,700,10,W", between("690 W", "710 W")),
        ("Check,Min (W),Max (W)\nA,650,≤ 700", between("650 W", "700 W")),
        ("Check,Limit,Value\nA,≥ 8,100", {"unsettled": {"criterion": "≥ 8; 100"}}),
        ("Check,Min\nA,≤ 5", {"unsettled": {"criterion": "at least ≤ 5"}}),
        ("Check,Min\nA,5 or less", {"unsettled": {"criterion": "at least 5 or less"}}),
        ("Check,Limit,Unit\nA,≥ 5 Gb/s,GB/s", {"unsettled": {"criterion": "≥ 5 Gb/s (GB/s)"}}),
        ("Check;Min\nA;1.234\nB;0,5", {"unsettled": {"criterion": "at least 1.234"}}),
        ("Check,Type,Limit\nA,Thermal,≤ 5", {"at_most": "5", "notes": {"Type": "Thermal"}}),
        ("Check,Limit,Source\nA,≤ 5,§ 4.2", {"at_most": "5", "source_note": "§ 4.2"}),
        ("ID,Check,Limit\n1,Part,\n1.1,A,0", {"equals": "0", "notes": {"Section": "1 Part"}}),
    ],
)
def test_a_criterion_may_be_spread_over_columns(sheet, expected):
    first = rows_of(sheet)[0]

    assert {key: first[key] for key in first.keys() - {"id", "title"}} == expected


def test_a_row_is_optional_only_if_no_cell_says_otherwise():
    sheet = "Check,Limit,Mandatory\nA,Optional,\nB,Optional,yes\nC,≤ 5,perhaps"

    optional, contrary, unclear = rows_of(sheet)

    assert optional["informational"]
    assert all("mandatory" in row["unsettled"] for row in (contrary, unclear))


def test_a_requirement_that_looks_like_a_heading_is_kept():
    rows = rows_of("ID,Check,Limit\nFans shall spin,,\nID,Check,Limit\n,B,\nBurn for 72 h,,")

    assert [row["title"] for row in rows] == ["Fans shall spin", "B", "Burn for 72 h"]


@pytest.mark.parametrize("heading", ["Priority", "Required", "Type"])
def test_a_zero_under_a_vague_heading_makes_nothing_optional(heading):
    assert not any("informational" in row for row in rows_of(f"Check,{heading}\nA,0\nB,1"))


def test_a_limit_in_the_title_is_offered_unless_a_negation_precedes_it():
    plain, negated = rows_of(
        "Check,Limit\nGPU temperature must not exceed 85 °C,Pass\nNo temperature above 85 °C,Pass"
    )

    assert first_answers(plain)["at_most"] == "85 °C"
    assert first_answers(negated)["metric"] == "attested"


def test_every_suggestion_is_a_rule_that_can_pass():
    rows = []
    for entry in suggestions._usual():
        rule = {key: entry[key] for key in entry.keys() - {"words", "healthy", "stage"}}
        judged = {"equals": entry.get("healthy"), "source": "specification"}
        rule |= judged if "healthy" in entry else {"informational": True}
        rows.append(rule | {"id": str(len(rows)), "stage": [entry["stage"]]})

    assert {row["metric"] for row in rows} <= METRICS.keys()
    assert obstacles(plan_of(rows)) == []


def test_no_cell_is_refused_and_every_answer_leaves_fewer_questions():
    rng = random.Random(16)
    pieces = [*" ".join(READ).split(), "±", ";", "-", "(", "1,200", "Optional", "n/a", '"', "="]
    header = [
        "Check",
        "Metric",
        "Limit",
        "Min",
        "Unit",
        "Mandatory",
        "Warning",
        "Where",
        "Tolerance",
    ]
    for _ in range(400):
        row = [" ".join(rng.choices(pieces, k=rng.choice((0, 0, 1, 2, 3)))) for _ in header]
        sheet = spreadsheet.Sheet("", header, [spreadsheet.Row(["ECC errors", *row[1:]])])

        (item,) = requirements_from(sheet, sheet.guesses)

        for asked in questions(item, {}):
            for answer in asked.answers:
                assert answer.words
                assert asked.words not in [one.words for one in questions(answer.item, {})]


def test_a_sheet_past_the_limits_is_refused_rather_than_cut():
    for text in ("Check,Limit\n" + "A,0\n" * 5000, "Check,Limit\nA" + ",x" * 100):
        with pytest.raises(InvalidDocument, match="may have"):
            rows_of(text)
