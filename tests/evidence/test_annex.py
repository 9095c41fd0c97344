"""Which serials a certificate's annex vouches for. All inventories are synthetic."""

import pytest

import evidence
from evidence.checking import measure
from evidence.runs.folder import read_runs
from evidence.runs.record import Record
from evidence.signoff import annex
from tests.evidence.bench import at, listing, table, uuid

SWAP = [{"part": "Card 1", "serial_out": "sn2", "serial_in": "SN9"}]
OTHER_PART = [{"part": "Disk", "serial_out": "D1", "serial_in": "D2"}]


def inventory(*numbers):
    rows = (f"{place}, {uuid(number)}, SN{number}\n" for place, number in enumerate(numbers))
    return "index, uuid, serial\n" + "".join(rows)


def rows(bench, *entries):
    bench.require("work.rate", at_least="1")
    bench.record({"kind": "agreed", "at": at(-60)}, *entries)
    plan, folder = evidence.read_plan(bench.write_plan()), read_runs(bench.runs)
    runs = [measure(plan, run, folder.record) for run in folder.runs]
    return annex.rows_of({"n1": ""}, plan, runs, bench.check(), folder.record or Record())


@pytest.mark.parametrize(
    ("retest", "parts", "expected"),
    [
        (inventory(1, 9), [], ("SN9", uuid(9), "")),
        (listing(1, 9), [], ("not reported", uuid(9), "")),
        (listing(1, 9), SWAP, ("SN9", uuid(9), "Replaced")),
        ("Nothing", SWAP, ("SN9", "", "Replaced")),
        ("Nothing", [{"part": "Card 1", "serial_out": "SN2"}], ("not reported", "", "Taken")),
        ("Nothing", [], ("SN2", uuid(2), "Last")),
        ("Nothing", OTHER_PART, ("SN2", uuid(2), "")),
        (listing(1, 2), [], ("SN2", uuid(2), "")),
    ],
)
def test_a_replaced_card_is_never_passed_off_as_the_present_one(bench, retest, parts, expected):
    bench.run(inventory(1, 2))
    bench.run(retest)

    _, kept, second = rows(bench, {"kind": "repair", "node": "n1", "at": at(45), "parts": parts})

    assert kept.serial == "SN1"
    assert (second.serial, second.uuid, second.note.partition(" ")[0]) == expected


def test_a_serial_and_a_uuid_from_different_runs_are_one_card(bench):
    bench.run(table("gpu.serial", ["SN1", "SN2"], gpu=[0, 1]))
    bench.run({"cards.txt": listing(1, 2), "host.csv": table("system.serial", ["S-77"])})

    found = [(row.part, row.serial, row.uuid) for row in rows(bench)]

    assert found == [("Server", "S-77", ""), ("Card", "SN1", uuid(1)), ("Card", "SN2", uuid(2))]


def test_what_is_not_known_is_said_so_and_text_stays_text(bench):
    cards = table("gpu.serial", ["=1+1"], gpu=0)
    bench.run({"cards.csv": cards, "host.csv": table("system.serial", ["Default string"])})

    written = annex.from_csv(annex.as_csv(rows(bench)))

    assert [row.serial for row in written] == ["not reported", "'=1+1", "not reported"]
