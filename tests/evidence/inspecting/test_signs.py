"""Each kind of fault is found on its node and named, and healthy nodes are left alone."""

import pytest

from evidence.checking import check
from evidence.documents.model import read_document
from evidence.documents.tree import dump_tree
from evidence.plan.advice import before_signing
from evidence.plan.schema import Plan
from tests.evidence.inspecting.supplier import flagged, said

XID = "NVRM: Xid (PCI:0000:{}:00): {}, pid=4100, name=gpu_burn"
AMDGPU = "amdgpu 0000:{}:00.0: amdgpu: {}"
MLX5 = "mlx5_core 0000:3a:00.0 ib3: Link {}"
CORRECTED = "EDAC MC1: 1 CE memory read error on DIMM_A1 (channel:1 slot:0)"
NARROW = (
    "pci 0000:{}:00.0: 252.056 Gb/s available PCIe bandwidth, limited by 32.0 GT/s PCIe x8 link at "
    "0000:15:01.0 (capable of 504.112 Gb/s with 32.0 GT/s PCIe x16 link)"
)


def logged(*messages):
    return {"kernel log": [NARROW.format("81"), *messages]}


#: Each node's faults, its status, and words that its signs must have.
OF_NVIDIA = [
    (
        logged(
            XID.format("1d", 48),
            "nvidia-nvswitch1: SXid (PCI:0000:c4:00.0): 20034, Link 12",
            "pcieport 0000:15:01.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x",
            "mce: Uncorrected hardware memory error in user-access at 5c81d2e440",
            "critical medium error, dev nvme1n1, sector 5230 op 0x0:(READ)",
            *[MLX5.format("up"), MLX5.format("down")] * 6,
        ),
        "faulty",
        ("Card 5 had a double", "SXid 20034", "0000:15:01.0", "machine check", "nvme1n1", "ib3"),
    ),
    (
        {"remap failed 5": "Yes", "wrong 4": 7, "diag memory 2": "Fail", "uncorrected 3": 1},
        "faulty",
        ("Card 5 failed to replace", "Card 4 gave wrong", "Card 2 failed NVIDIA", "Card 3 had"),
    ),
    (
        {"nvlink 4 11": "<inactive>", "down mlx5_6": True, "gbits mlx5_1": 200, "wrong within": 3},
        "faulty",
        ("Card 4 had links", "Port mlx5_6 had no", "Port mlx5_1 ran at 200 Gb/s", "corrupted"),
    ),
    (
        {
            "failing nvme1n1": True,
            "supply 2": "Presence detected, Power Supply AC lost",
            "sensor FAN1": "lcr",
            "bmc log": ["Memory DIMM_B1 | Uncorrectable ECC"],
            "fabric 5": "Insufficient Resources",
        },
        "faulty",
        ("Disk nvme1n1 failed", "PS2", "FAN1", "DIMM_B1", "Card 5 did not join"),
    ),
    (
        {"vbios 1": "96.00.00.00.09", "power limit 2": 500, "driver": "535.104.05", "bios": "1.9a"},
        "suspect",
        ("Card 1 had firmware 96.00.00.00.09", "500 W", "driver 535.104.05", "BIOS 1.9a"),
    ),
    (
        {"compute 5": 0.88, "within": 0.9, "host copy 4": 0.5, "peer copy 1 6": 0.6, "stream": 0.8},
        "suspect",
        ("Card 5 computed 12 %", "exchanged data 10 %", "Card 4 copied", "Cards 1 and 6", "memory"),
    ),
    (
        {"without DIMM_C1": True, "speed DIMM_E1": 3200, "without nvme2n1": True, "supply 5": ""},
        "suspect",
        ("of memory, where", "DIMM_E1 ran at 3,200", "2 disks", "power supplies, where"),
    ),
    (
        logged(NARROW.format("3a"), *[CORRECTED] * 30),
        "suspect",
        ("0000:3a:00.0 started with only some", "DIMM_A1 logged many"),
    ),
]
OF_AMD = [
    (
        logged(AMDGPU.format("1d", "2 uncorrectable hardware errors detected in umc block")),
        "faulty",
        ("Card 5 had a hardware error",),
    ),
    ({"path 4 5": "PCIE", "xgmi errors 6": 1}, "faulty", ("Cards 4 and 5", "Card 6 counted 1")),
    ({"all at once": 0.88}, "suspect", ("published pass mark of 32.9 GB/s",)),
]
HARMLESS = [
    logged(XID.format("19", 31), XID.format("19", 13), *[CORRECTED] * 3),
    logged("Out of memory: Killed process 955 (python) total-vm:1kB", MLX5.format("down")),
    logged(AMDGPU.format("19", "1 correctable hardware errors detected in umc block")),
    logged() | {"within": 0.98, "compute 3": 0.98},
]


@pytest.mark.parametrize(("hardware", "planted"), [("hgx-h100", OF_NVIDIA), ("mi300x", OF_AMD)])
def test_each_fault_is_named_on_its_own_node(supplier, hardware, planted):
    for number, faults in enumerate(HARMLESS):
        supplier.send(f"good{number}", faults, hardware)
    for number, (faults, _, _) in enumerate(planted):
        supplier.send(f"bad{number}", logged() | faults, hardware)

    inspected = supplier.inspect()

    answer = inspected.answer
    assert flagged(answer) == {f"bad{n}": status for n, (_, status, _) in enumerate(planted)}
    unsaid = [
        (words, said(answer, f"bad{number}"))
        for number, (_, _, wanted) in enumerate(planted)
        for words in wanted
        if words not in said(answer, f"bad{number}")
    ]
    assert unsaid == []
    assert all(sign.file and sign.request for sign in answer.signs)
    assert before_signing(inspected.plan) == []


def test_check_reaches_the_same_nodes_from_the_kept_plan(supplier):
    for number in range(3):
        supplier.send(f"h{number}", {"compute 5": 0.8} if number == 1 else {})
        supplier.send(f"m{number}", {"down mlx5_2": True} if number == 2 else {}, "mi300x")
    inspected = supplier.inspect()
    (supplier.folder / "plan.yaml").write_text(dump_tree(inspected.plan.as_written()))

    plan = read_document(Plan, supplier.folder / "plan.yaml")
    evaluation = check(plan, supplier.folder / "work/runs")

    assert flagged(inspected.answer) == {"h1": "suspect", "m2": "faulty"}
    not_passed = {node: one for node, one in evaluation.nodes.items() if not one.passes}
    assert not_passed == {"h1": "fail", "m2": "fail"}
    assert before_signing(plan) == []


def test_a_sign_has_the_serial_and_the_raw_line_and_is_said_once(supplier):
    only = ("nvidia-smi -q", "dmesg")
    supplier.send("n1", only=only)
    supplier.send("n2", logged(XID.format("1d", 48)) | {"uncorrected 5": 1}, only=only)

    first, echo = supplier.inspect().answer.signs

    assert first.text == "Card 5 had a double-bit memory error (Xid 48)."
    assert (first.part, first.serial, first.file) == ("Card 5", "0000000000205", "n2/dmesg.txt")
    assert first.raw_line.endswith(XID.format("1d", 48))
    assert (first.is_echo, echo.is_echo, echo.file) == (False, True, "n2/nvidia_smi_q.txt")


def test_a_slow_card_stands_out_in_its_chart(supplier):
    for number in range(3):
        supplier.send(f"n{number}", {"compute 5": 0.8} if number == 1 else {}, only=["burn"])

    (chart,) = supplier.inspect().answer.comparisons

    (slow,) = (point for point in chart.points if point.is_flagged)
    assert (slow.node, slow.part, len(chart.points)) == ("n1", "card 5", 24)
    assert slow.value == pytest.approx(40, rel=0.01)
    assert chart.lower_limit == pytest.approx(46, rel=0.01)
