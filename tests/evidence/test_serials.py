"""Packing lists and repairs, held against inventories. All serials and lists are made up."""

import io
from datetime import timedelta

import openpyxl
import pytest

from evidence.cards import Card
from evidence.documents.model import document_from
from evidence.errors import InvalidDocument
from evidence.judging.evaluation import Evaluation
from evidence.measuring.facts import Fact
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription
from evidence.runs.record import Repair
from evidence.serials.inventory import joined, look_at, take_inventories
from evidence.serials.matching import compare
from evidence.serials.packing_list import read_packing_list
from evidence.serials.repairs import contradictions, likely_swaps, never_seen
from tests.evidence.bench import START, at

NODES = ("gpu-01", "gpu-02")
RULE = {"id": "R", "stage": "load", "metric": "a.b", "above": "1", "source": "specification"}
PLAN = document_from(
    Plan,
    {
        "title": "Two servers",
        "system": {"nodes": list(NODES), "gpus_per_node": 2},
        "stages": {"load": {}, "alone": {"per": "gpu"}},
        "requirements": [RULE],
    },
)
RESULT = Evaluation(
    verdict="pass", nodes=dict.fromkeys(NODES, "pass"), requirements=(), runs=(), warnings=()
)
A, B, C, D, NEW = (
    "1652300000011",
    "1652300000022",
    "0652399900033",
    "1652399900044",
    "1659900000055",
)
S1, S2 = "S41AB0001X", "S41AB0002X"


def look(node, *cards, hour=0, server=None, stage="load", has_serials=True):
    seen = tuple(Card(f"GPU-{serial}", str(n)) for n, serial in enumerate(cards))
    facts = [Fact("gpu.serial", node, c, c.uuid[4:]) for c in seen if has_serials]
    facts += [Fact("system.serial", node, None, server)] if server else []
    times = {"started": at(60 * hour), "ended": at(60 * hour + 9)}
    run = RunDescription(id=f"{node}-{hour}", stage=stage, node=node, **times)
    return MeasuredRun(run, "", (node,), (), {node: seen}, (), {}, facts=tuple(facts))


FIRST, SECOND = look("gpu-01", A, B, server=S1), look("gpu-02", C, D, server=S2)


def inventory(*runs):
    return joined(take_inventories(PLAN, map(look_at, runs or (FIRST, SECOND)), NODES).values())


def held(content, *runs, repairs=()):
    """The serials of each result."""
    items = read_packing_list(
        content.encode() if isinstance(content, str) else content, NODES
    ).items
    found = {}
    for line in compare(items, inventory(*runs), repairs).lines:
        found.setdefault(line.standing.value, []).append(line.serial)
    return found


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def repair(out, came_in, node="gpu-01", hour=1):
    part = {"part": "Card 1", "serial_out": out, "serial_in": came_in}
    return Repair(kind="repair", node=node, at=START + timedelta(hours=hour), parts=[part])


def shapes(a, b, c, d):
    """One delivery, as different suppliers would list it."""
    return {
        "a row for each server": "Packing list 4711\nCustomer:,ACME,PO:,PO-2026-0042\n\n"
        "GPU1 SN,Hostname,Model,Chassis S/N,GPU0 SN,BMC MAC\n"
        f"{b},GPU-01.dc.example,SYS-821GE,{S1.lower()},{a},3cecef000001\n"
        f"{d},gpu-02,SYS-821GE,{S2},{c},3cecef000002\nTotal,,,,3304699900044\n",
        "no host names": f"No;System;GPU 1;GPU 2\n1;{S2};{c};{d}\n2;{S1};{a};{b}\n",
        "a row for each part": "Node\tDescription\tPart number\tSerial number\n"
        f"gpu-01\tGPU server\tSYS-821GE\t{S1}\n\tH100 SXM5\t699-2G520\t{a}\n"
        f"\tH100 SXM5\t699-2G520\t{b}\ngpu-02\tGPU server\tSYS-821GE\t{S2}\n"
        f"\tH100 SXM5\t699-2G520\t{c}\n\tH100 SXM5\t699-2G520\t{d}\n\tRail kit\tRK-1\tN/A\n",
        "parts under their server": f"Item,S/N\nServer,{S1}\nGPU,{a}\nGPU,{b}\n"
        f"Server,{S2}\nGPU,{c}\nGPU,{d}\n",
        "several in a cell": f'Server serial,GPU serials\n{S1},"{a}, {b}"\n{S2},"{c}\n{d}"\n',
        "other words": f"Gerät,Karte A,Karte B\n{S1},{a},{b}\n{S2},{c},{d}\n",
        "sheets and numbers": workbook(
            Cover=[["Delivery note"], ["Order", "PO-2026-0042"], ["Carrier", "DHL"]],
            Servers=[["Serial"], [S1], [S2]],
            Cards=[["Cards"], ["Parent SN", "Serial No."]]
            + [[s, int(card)] for s, card in ((S1, a), (S1, b), (S2, c), (S2, d))],
        ),
    }


@pytest.mark.parametrize("shape", shapes(A, B, C, D))
def test_every_shape_of_list_matches_and_shows_the_same_faults(shape):
    assert {k: len(v) for k, v in held(shapes(A, B, C, D)[shape]).items()} == {"matched": 6}

    wrong = held(shapes(A, C, B, NEW)[shape])

    assert (wrong["differs"], wrong.keys()) == ([NEW], {"differs", "elsewhere", "matched"})
    assert {int(serial) for serial in wrong["elsewhere"]} == {int(B), int(C)}


def test_only_what_concerns_a_delivered_server_of_this_tranche_is_a_difference():
    def lines(first, second, **scope):
        rows = f"Host;GPU serial\ngpu-01;{A}\ngpu-01;{first}\ngpu-02;{C}\ngpu-02;{second}"
        return compare(read_packing_list(rows.encode(), NODES).items, inventory(), (), **scope)

    (pair,) = lines(B, NEW).differences
    assert str(pair).startswith(f"Differs: {NEW} (Card 1 of gpu-02). gpu-02 has {D} instead")
    early = lines(B, NEW, undelivered={"gpu-02"})
    assert (early.tone, early.counts) == ("pass", {"matched": 2, "not_delivered": 2})
    assert "for the delivered servers" in early.headline
    assert lines(B, NEW, left_out={"gpu-02"}).counts == {"matched": 2}
    # B is listed for the later server, but sits in this one.
    assert {one.serial for one in lines(D, B, left_out={"gpu-02"}).differences} == {B, D}


def test_a_bare_column_is_a_list_and_says_nothing_of_servers():
    assert held(f"{D}\n{A}.0\n'{C}\n{B}\n{B}\n").keys() == {"twice", "matched"}


@pytest.mark.parametrize("rounded", ["1.6523E+12", "1,6523E+12", "1652300000000"])
def test_a_rounded_serial_is_never_matched(rounded):
    found = held(f"Host;GPU serial\ngpu-01;{rounded}\ngpu-01;{rounded}\ngpu-02;{C}\ngpu-02;1.9E+12")

    assert found == {
        "differs": ["1.9E+12"],
        "untold": [rounded] * 2,
        "matched": [C],
    }


@pytest.mark.parametrize("top", ["Serial\n", "Serial numbers of order 7\n\nS/N\n"])
def test_a_serial_may_begin_like_a_heading(top):
    items = read_packing_list(f"{top}SN12345678\nsn1001\nS/N: AB99001".encode(), NODES).items

    assert [one.serial for one in items] == ["SN12345678", "sn1001", "AB99001"]


def test_a_number_with_all_its_digits_is_whole():
    assert held("Serial\n1.652300000011E+12")["matched"] == ["1.652300000011E+12"]


def test_what_no_tool_has_reported_cannot_be_told():
    listed = (
        f"Host,Type,Serial\ngpu-01,GPU,{A}\ngpu-01,GPU,{B}\ngpu-01,PSU,PS12345\n"
        f"gpu-01,NVMe SSD,S6XY0001\ngpu-02,GPU,{C}\n"
    )

    assert held(listed, FIRST) == {"untold": ["PS12345", "S6XY0001", C], "matched": [A, B]}
    one_card = look("gpu-02", D, stage="alone")
    assert held(listed, FIRST, one_card)["untold"] == ["PS12345", "S6XY0001", C]
    assert held(listed, FIRST, look("gpu-02", D))["differs"] == [C]


@pytest.mark.parametrize("has_serials", [True, False])
def test_a_card_that_has_left_is_no_longer_matched(has_serials):
    later = look("gpu-01", A, NEW, hour=2, has_serials=has_serials)

    found = held(f"Serial\n{A}\n{B}", FIRST, later)

    assert found["differs" if has_serials else "not_found"] == [B]


def test_a_run_on_one_card_leaves_the_others_in_place():
    later = look("gpu-01", A, hour=2, stage="alone")

    assert held(f"Serial\n{A}\n{B}", FIRST, later) == {"matched": [A, B]}


def test_a_serial_that_two_nodes_report_is_not_matched():
    assert held(f"Serial\n{A}\n{B}", FIRST, look("gpu-02", A, B)) == {"elsewhere": [A, B]}


def test_a_repair_accounts_for_its_swap_unless_the_old_card_stays():
    listed, repairs = f"Serial\n{A}\n{B}", [repair(B, NEW)]

    swapped = held(listed, FIRST, look("gpu-01", A, NEW, hour=2), repairs=repairs)

    assert swapped == {"replaced": [B], "matched": [A]}
    assert held(listed, FIRST, look("gpu-01", A, B, hour=2), repairs=repairs) == {"matched": [A, B]}


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ([], []),
        ([look("gpu-01", A, NEW, hour=2)], []),
        ([look("gpu-01", A, hour=2, stage="alone")], []),
        ([look("gpu-01", A, B, hour=2)], ["still shows it in gpu-01", "does not show it"]),
        ([look("gpu-02", C, B, hour=2)], ["shows it in gpu-02"]),
        ([look("gpu-01", A, D, hour=2)], ["does not show it"]),
    ],
)
def test_a_later_inventory_may_contradict_a_repair(later, words):
    found = contradictions(inventory(FIRST, SECOND, *later), repair(B, NEW), [])

    assert all(one in sentence for one, sentence in zip(words, found, strict=True))


@pytest.mark.parametrize("named", ["", NEW])
def test_a_part_is_replaced_only_while_something_may_stand_in_its_place(named):
    def after(*runs):
        return held(f"Serial\n{A}\n{B}", FIRST, *runs, repairs=[repair(B, named)])

    assert after() == after(look("gpu-01", A, NEW, hour=2)) == {"replaced": [B], "matched": [A]}
    assert after(look("gpu-01", A, hour=2)) == {"not_found": [B], "matched": [A]}


def test_a_second_repair_accounts_for_later_moves():
    runs = FIRST, SECOND, look("gpu-01", A, D, hour=4), look("gpu-02", C, B, hour=4)
    repairs = [repair(B, NEW), repair(NEW, D, hour=3), repair(D, B, "gpu-02", hour=3)]

    assert [contradictions(inventory(*runs), one, repairs) for one in repairs] == [[], [], []]


def test_a_serial_that_the_node_never_held_is_queried():
    assert [len([*never_seen(inventory(), repair(out, NEW))]) for out in (B, C)] == [0, 1]


def test_the_inventory_pairs_each_card_with_its_successor():
    seen = inventory(FIRST, look("gpu-01", D, NEW, hour=2))

    swaps = likely_swaps(seen, RESULT, "gpu-01", [repair(A, D)])

    assert [(one.out.part, one.out.serial, one.came_in.serial) for one in swaps] == [
        ("Card 1", B, NEW)
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "No serial numbers"),
        (b"Item,Qty\nServer,2\n", "No serial numbers"),
        (b"%PDF-1.7\0\1\2\3\0\0\xff", "neither CSV nor xlsx"),
        (b"PK\3\4 cut", "damaged"),
        (b"Serial\n" + b"AB1234\n" * 50_000, "50,000 rows"),
    ],
    ids=range(5),
)
def test_an_unusable_list_is_refused_with_its_cause(content, words):
    with pytest.raises(InvalidDocument, match=words):
        read_packing_list(content, NODES)
