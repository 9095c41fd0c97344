"""Who is compared with whom, and what a node owes because its peers have it."""

import re

import pytest

from evidence import check
from tests.cluster.card_reports import card_line
from tests.cluster.common_tools import _RULE
from tests.cluster.nvidia_tools import dcgmi
from tests.cluster.port_reports import reports
from tests.evidence.inspecting.supplier import all_reduce, burn, flagged, printed, said


def list_cards(supplier, name, count, model="NVIDIA H100 80GB HBM3"):
    machine = supplier.machine(name, {f"model {card}": model for card in range(count)})
    supplier.write(name, "cards", "".join(f"{card_line(machine, n)}\n" for n in range(count)))


@pytest.mark.parametrize(
    ("counts", "model", "short"),
    [
        ([8, 8, 7], "NVIDIA L40S", ["n2"]),
        ([8, 8, 8, 4], "NVIDIA L40S", ["n3"]),
        ([8, 7, 7], "NVIDIA L40S", ["n1", "n2"]),
        ([8, 8, 4, 4], "NVIDIA L40S", []),
        ([7, 7], "NVIDIA H100 80GB HBM3", ["n0", "n1"]),
        ([4], "NVIDIA H100 80GB HBM3", []),
    ],
)
def test_a_node_that_lost_cards_is_told_from_a_smaller_build(supplier, counts, model, short):
    for number, count in enumerate(counts):
        list_cards(supplier, f"n{number}", count, model)

    assert flagged(supplier.inspect().answer) == dict.fromkeys(short, "faulty")


def test_a_test_with_other_parameters_is_not_called_slow(supplier):
    for number in range(4):
        machine, is_odd = supplier.machine(f"n{number}"), number == 3
        supplier.write(machine.name, "burn", burn(machine, *(("DOUBLES", 25_000) * is_odd)))
        supplier.write(machine.name, "nccl", all_reduce(machine, "1G" if is_odd else "16G"))

    assert flagged(supplier.inspect().answer) == {}


def test_unlike_cards_are_not_peers_even_if_only_the_burn_names_them(supplier):
    for number, (hardware, rate) in enumerate([("hgx-h100", 50_000)] * 2 + [("hgx-a100", 19_000)]):
        machine = supplier.machine(f"n{number}", hardware=hardware)
        supplier.write(machine.name, "burn", burn(machine, rate=rate))

    answer = supplier.inspect().answer

    assert flagged(answer) == {}
    assert answer.hardware["n2"] == "8 × NVIDIA A100-SXM4-80GB"
    assert any(line.startswith("n2 has no peer") for line in answer.not_shown)


@pytest.mark.parametrize(("largest", "status"), [("16G", "suspect"), ("8G", "ok")])
def test_a_published_mark_holds_all_nodes_but_only_at_its_own_size(supplier, largest, status):
    for number in range(3):
        machine = supplier.machine(f"n{number}", {"within": 0.8})
        supplier.write(machine.name, "nccl", all_reduce(machine, largest))

    assert set(supplier.inspect().answer.nodes.values()) == {status}


def test_a_port_that_is_down_on_a_lone_server_is_a_fault(supplier):
    supplier.send("n1", {"down mlx5_3": True}, only=["nvidia-smi -q", "ibstat"])

    (sign,) = supplier.inspect().answer.signs

    assert sign.text == "It has only 7 of 8 InfiniBand ports up."


def test_of_two_servers_only_the_slower_and_older_is_suspect(supplier):
    only = ["nvidia-smi -q", "nccl", "dmidecode"]
    supplier.send("n1", only=only, hardware="hgx-b200")
    supplier.send("n2", {"within": 0.8, "driver": "535.104.05"}, "hgx-b200", only)

    answer = supplier.inspect().answer

    assert flagged(answer) == {"n2": "suspect"}
    assert "20 % more slowly" in said(answer, "n2")
    assert "driver 535.104.05" in said(answer, "n2")
    assert any("only with each other" in line for line in answer.not_shown)


def test_missing_cut_and_copied_results_are_incomplete(supplier):
    for number in range(6):
        supplier.send(f"n{number}", only=["nvidia-smi -q", "dmidecode", "burn", "stream", "ibstat"])
    supplier.write("n0", "dmesg", "[    0.000000] Linux version 6.8.0-45-generic\n")
    supplier.path("n1", "burn").unlink()
    supplier.path("n2", "dmidecode").unlink()
    for tool in ("nvidia-smi -q", "ibstat"):
        supplier.write("n3", tool, supplier.path("n3", tool).read_text()[:1000])
    supplier.write("n4", "burn", supplier.path("n5", "burn").read_text())

    answer = supplier.inspect().answer

    assert flagged(answer) == dict.fromkeys(["n1", "n2", "n3", "n4"], "incomplete")
    assert "gpu-burn" in said(answer, "n1")
    assert "memory modules" in said(answer, "n2")
    assert "stops part of the way" in said(answer, "n3")
    assert "n5" in said(answer, "n4")
    assert "Only the files of n0 show the kernel log." in answer.not_shown


def test_both_are_suspect_if_nothing_shows_whose_a_copy_is(supplier):
    for number in range(3):
        supplier.send(f"gpu{number}", only=["stream", "dmidecode"])
    supplier.write("gpu0", "stream", supplier.path("gpu2", "stream").read_text())

    answer = supplier.inspect().answer

    assert flagged(answer) == {"gpu0": "suspect", "gpu2": "suspect"}
    assert [sign.file for sign in answer.signs] == ["gpu0/stream.txt", "gpu2/stream.txt"]


def test_a_diagnostic_that_left_out_its_peers_tests_is_incomplete(supplier):
    for number, (level, faults) in enumerate(
        [(3, {})] * 3 + [(1, {}), (3, {"diag pcie 2": "Skip"})]
    ):
        machine = supplier.send(f"n{number}", faults, only=["nvidia-smi -q"])
        supplier.write(machine.name, "dcgm", printed(dcgmi, machine, f"diag -r {level} -j"))

    assert flagged(supplier.inspect().answer) == {"n3": "incomplete", "n4": "incomplete"}


def test_one_hosts_cut_output_in_pdsh_leaves_the_others_whole(supplier):
    lines = reports(supplier.machine("any"))["ibstat"].splitlines(keepends=True)
    kept = {"cn01": lines, "cn02": lines[:7], "cn03": lines}
    supplier.write("", "all", "".join(f"{n}: {line}" for n in kept for line in kept[n]))

    assert flagged(supplier.inspect().answer) == {"cn02": "incomplete"}


def test_in_a_ring_the_node_that_is_slow_with_both_partners_is_suspect(supplier):
    names = [f"gpu0{number}" for number in range(6)]
    for number, name in enumerate(names):
        list_cards(supplier, name, 8)
        rate = (200 if number in (1, 2) else 390) + number / 10
        supplier.write(
            "rdma",
            f"{name}_to_{names[(number + 1) % 6]}",
            f"{_RULE}\n RDMA_Write BW Test\n Dual-port : OFF\t\tDevice : mlx5_0\n{_RULE}\n"
            " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
            f" 8388608    5000           {rate}             {rate}               0.005\n{_RULE}\n",
        )

    answer = supplier.inspect().answer

    assert flagged(answer) == {"gpu02": "suspect"}
    assert said(answer, "gpu02").startswith("Port mlx5_0 carried data 49 % more slowly")


def test_a_burn_of_a_few_batches_shows_no_speed(supplier):
    machine = supplier.send("gpu01", {"compute 5": 0.2}, only=["nvidia-smi -q"])
    log = burn(machine).replace("for 600 seconds", "for 10 seconds")
    supplier.write("gpu01", "burn", re.sub(r"305 \(\d+ G", "0 (0 G", log))

    assert supplier.inspect().answer.signs == ()


def test_healthy_servers_of_two_kinds_pass_the_plan_that_is_kept(supplier):
    for number, hardware in enumerate(["hgx-h100", "hgx-a100"] * 2):
        machine = supplier.machine(f"n{number}", hardware=hardware)
        supplier.write(machine.name, "burn", burn(machine))

    assert check(supplier.inspect().plan, supplier.folder / "work/runs").verdict == "pass"


def test_serials_stand_in_the_order_of_their_cards(supplier):
    slow = {f"compute {card}": 0.8 - card / 100 for card in (1, 2, 3)}
    supplier.send("n1", slow, only=("nvidia-smi -q", "burn"))

    [sign] = supplier.inspect().answer.signs

    assert sign.part == "Cards 1, 2 and 3"
    assert [serial[-1] for serial in sign.serial.split(", ")] == ["1", "2", "3"]
