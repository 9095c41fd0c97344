"""`rackproof inspect`."""

import json

import pytest

from acceptance.cli import main
from acceptance.demo.delivery import write_delivery
from tests.evidence.inspecting.supplier import burn, flagged

XID_79 = "[ 90.1] NVRM: Xid (PCI:0000:1d:00): 79, GPU has fallen off the bus.\n"
BOOT = "[    0.000000] Linux version 6.8.0-45-generic\n"


def test_the_demos_delivery_shows_its_three_faults(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    write_delivery(tmp_path / "delivery.zip")

    status = main(["inspect", str(tmp_path / "delivery.zip"), "--out", str(tmp_path / "kept")])

    lines = capsys.readouterr().out.splitlines()
    assert (status, lines[0]) == (1, "2 of 12 servers are faulty and 1 is suspect.")
    headings = [line for line in lines if line.startswith(("✕", "!", "?"))]
    assert headings == ["✕ gpu03: faulty", "✕ gpu07: faulty", "! gpu10: suspect"]
    assert max(map(len, lines)) <= 80
    assert main(["check", *(str(tmp_path / "kept" / n) for n in ("plan.yaml", "runs")), "--json"])
    nodes = json.loads(capsys.readouterr().out)["nodes"]
    assert [node for node in nodes if nodes[node] != "pass"] == ["gpu03", "gpu07", "gpu10"]
    assert main(["inspect", str(tmp_path / "delivery.zip"), "--out", str(tmp_path / "kept")]) == 2


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"gpu01/dmesg.txt": BOOT, "gpu02/dmesg.txt": BOOT}, 0),
        ({"gpu01/dmesg.txt": BOOT, "gpu02/dmesg.txt": BOOT + XID_79}, 1),
        ({"gpu01/dmesg.txt": BOOT, "gpu02/dmesg.txt": BOOT, "gpu03/dmesg.txt": "\n"}, 3),
        ({"notes.txt": "All servers passed."}, 2),
    ],
)
def test_exit_status(supplier, files, status):
    for path, text in files.items():
        (supplier.sent / path).parent.mkdir(parents=True, exist_ok=True)
        (supplier.sent / path).write_text(text)

    assert main(["inspect", str(supplier.sent), "--json"]) == status


def test_a_fault_in_a_file_of_no_node_is_shown_and_charged_to_none(supplier, capsys):
    for node in ("gpu01", "gpu02"):
        supplier.write(node, "dmesg", BOOT)
    supplier.write("", "kernel", BOOT + XID_79)

    status = main(["inspect", str(supplier.sent), "--json"])

    answer = json.loads(capsys.readouterr().out)
    assert (status, answer["nodes"]) == (1, {"gpu01": "ok", "gpu02": "ok"})
    assert answer["sentence"].startswith("1 file shows a fault, but not which server has it.")
    assert [(s["node"], s["file"], s["line"]) for s in answer["signs"]] == [("", "kernel.txt", 2)]


def test_the_text_stays_short_however_many_nodes_are_faulty(supplier, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    for number in range(60):
        own = XID_79.replace(":1d:", f":{number:02}:") if number < 30 else XID_79
        supplier.write(f"gpu{number:02}", "dmesg", BOOT + own)

    main(["inspect", str(supplier.sent)])

    text = capsys.readouterr().out
    assert len(text.splitlines()) < 130
    assert "Also faulty: gpu20" in text


def test_so_is_one_in_the_second_of_its_outputs(supplier):
    for node in ("gpu01", "gpu02"):
        supplier.write(node, "dmesg", BOOT)
    (supplier.sent / "slurm-8810.out").write_text(BOOT + XID_79 + burn(supplier.machine("job")))

    signs = supplier.inspect().answer.signs

    assert [(sign.node, sign.severity, sign.line) for sign in signs] == [("", "faulty", 2)]


@pytest.mark.parametrize("name", ["a", "z burn again"])
def test_a_log_is_no_copy_of_its_twin_that_hides_the_fault(supplier, name):
    log = burn(supplier.machine("gpu01"))
    supplier.write("gpu01", "burn", log)
    supplier.write("gpu01", name, log.replace("GPU 4: OK", "GPU 4: FAULTY"))

    assert flagged(supplier.inspect().answer) == {"gpu01": "faulty"}
