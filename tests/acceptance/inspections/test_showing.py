"""The page and the punch list."""

import io
import re

import openpyxl

from acceptance.cli import main
from acceptance.inspections.showing import page_of_answer
from evidence.inspection.answer import Answer, Comparison, Point, Sign, Status
from evidence.inspection.delivery import DeliveredFile
from evidence.inspection.punch_list import punch_list
from tests.acceptance.inspections.delivery import files, zipped


def answer_with(**fields):
    empty = {"nodes": {}, "hardware": {}, "signs": (), "not_shown": (), "comparisons": ()}
    return Answer(**{"sentence": "The sentence.", "files": (), **empty, **fields})


def test_the_page_runs_from_the_sentence_to_the_files_and_needs_nothing_else():
    points = [Point(node=node, part="", value=5, is_flagged=node == "slow") for node in "ab"]
    answer = answer_with(
        nodes={"fine": "ok", "slow": "suspect", "broken": "faulty"},
        signs=[Sign(node=node, severity="faulty", text=f"{node}!") for node in ("slow", "broken")],
        not_shown=["No disks."],
        comparisons=[Comparison(title="<Rate>", hardware="", unit="GB/s", points=points)],
        files=[DeliveredFile("stray.txt", ("kernel-log",), (), None, "It names no node.")],
    )

    page = page_of_answer("a.zip", answer)

    order = ["The sentence.", "broken!", "slow!", "No disks.", "&lt;Rate&gt;", "stray.txt"]
    assert sorted(order, key=page.index) == order
    assert not re.search(r"href=|src=|<script|url\(|<Rate>", page)


def test_a_large_delivery_makes_a_small_page_that_says_what_it_leaves_out():
    nodes = [f"gpu{number:04}" for number in range(1024)]
    points = [
        Point(node=node, part=f"card {card}", value=600 + (n * 7 + card) % 19, is_flagged=False)
        for n, node in enumerate(nodes)
        for card in range(8)
    ]
    answer = answer_with(
        nodes=dict.fromkeys(nodes, Status.OK) | {nodes[-1]: Status.FAULTY},
        signs=[Sign(node=nodes[-1], severity="faulty", text=f"Sign {n}.") for n in range(500)],
        comparisons=[Comparison(title="Rate", hardware="8 cards", unit="", points=points)],
        files=[DeliveredFile(f"{n}.txt", ("kernel-log",), (), None) for n in range(5000)],
    )

    page = page_of_answer("a.zip", answer)

    assert len(page) < 200_000
    assert "The punch list has the other 480" in page
    assert "There are 4900 more" in page


def test_the_punch_list_keeps_users_text_as_text_and_leaves_room_to_answer():
    odd = {"part": "+1", "serial": "0012", "file": "@a.txt", "raw_line": "=1+1\x1b\ufffe"}
    sign = Sign(node="=A1", severity="faulty", text="#N/A", line=7, request="Replace it.", **odd)

    content = punch_list(answer_with(nodes={"=A1": "faulty"}, signs=[sign], not_shown=["=B2"]))

    book = openpyxl.load_workbook(io.BytesIO(content))
    headings, row = book.active.values
    assert row[:10] == (
        1,
        "=A1",
        "Faulty",
        "+1",
        "0012",
        "#N/A",
        "@a.txt",
        7,
        "=1+1  ",
        "Replace it.",
    )
    assert headings[10] == "Supplier's answer"
    assert set(row[10:]) == {None}
    cells = [cell for sheet in book for line in sheet for cell in line]
    assert {cell.data_type for cell in cells if type(cell.value) is str} == {"s"}


def test_the_command_writes_both_and_never_over_the_delivery(tmp_path, capsys):
    delivery, page, book = (tmp_path / name for name in ("a.zip", "a.html", "a.xlsx"))
    delivery.write_bytes(zipped(files()))

    assert main(["inspect", str(delivery), "--html", str(page), "--xlsx", str(book)]) == 1

    assert "gpu-02/dmesg.txt, line 32" in page.read_text()
    assert openpyxl.load_workbook(book).active["E2"].value == "1650000000020"
    for target in (delivery, tmp_path / "absent" / "a.html"):
        assert main(["inspect", str(delivery), "--html", str(target)]) == 2
        assert str(target) in capsys.readouterr().err
