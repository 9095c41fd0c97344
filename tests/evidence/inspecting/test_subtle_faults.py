"""Faults that no tool calls a failure, or that a median hides. The files are synthetic."""

import re

import pytest

from evidence.checking import check
from evidence.documents.model import document_from
from evidence.inspection.answer import Comparison, Point
from evidence.inspection.charts import sections_of
from evidence.plan.schema import Plan
from tests.evidence.inspecting.supplier import all_reduce, flagged, said
from tests.portal import ROOT


def burn(seed, *, late=(1, 1, 1), seconds=600, degrees=(60, 66, 76), last_errors="0 - 0 - 0"):
    """Three cards, whose rates change by the factors in `late` for the last 30 %."""
    lines = [f"Burning for {seconds} seconds."]
    for step in range(1, 11):
        rates = [(50_000 + seed) * (factor if step > 7 else 1) for factor in late]
        work = " - ".join(f"{step * 300} ({rate:.0f} Gflop/s)" for rate in rates)
        errors = last_errors if step == 10 else "0 - 0 - 0"
        heat = " - ".join(f"{one} C" for one in degrees)
        lines += [f"{10 * step}.0%  proc'd: {work}   errors: {errors}   temps: {heat} "]
    return "\n".join([*lines, "Tested 3 GPUs:", *(f"\tGPU {n}: OK" for n in range(3)), ""])


def unsaid(answer, wanted):
    return {n: said(answer, n) for n, words in wanted.items() if words not in said(answer, n)}


def test_a_burn_is_judged_to_its_end(supplier):
    planted = {
        "n1": ({"late": (1, 0.5, 1)}, "suspect", "Card 1 slowed down during the burn, to 50 %"),
        "n2": ({"late": (0.6, 0.6, 0.6)}, "suspect", "Cards 0, 1 and 2 slowed down"),
        "n3": ({"last_errors": "0 - 0  (DIED!)- 0"}, "faulty", "Card 1 stopped working"),
        "n4": ({"seconds": 60}, "incomplete", "lasted only 60 s, where its peers' lasted 600 s"),
        "n5": ({"degrees": (60, 66, 88)}, "suspect", "Card 2 ran at 88 °C"),
    }
    for seed, (node, (changes, _, _)) in enumerate(planted.items()):
        supplier.write(node, "burn", burn(seed, **changes))
    supplier.write("n6", "burn", burn(6, late=(0.9, 0.95, 1), seconds=500))
    supplier.write("n7", "burn", burn(7))

    answer = supplier.inspect().answer

    assert flagged(answer) == {node: status for node, (_, status, _) in planted.items()}
    assert unsaid(answer, {node: words for node, (_, _, words) in planted.items()}) == {}


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (0, "insufficient")])
def test_a_card_at_no_rate_keeps_its_median_from_passing(tmp_path, factor, verdict):
    rule = {"id": "B-1", "title": "Rate", "stage": "load", "metric": "burn.rate", "each": "gpu"}
    rule |= {"statistic": "median", "at_least": "45 TFLOP/s", "source": "specification"}
    system = {"nodes": ["n1"], "gpus_per_node": "3"}
    plan = {"title": "Burn", "system": system, "stages": {"load": {}}, "requirements": [rule]}
    (run := tmp_path / "r1").mkdir()
    (run / "burn.log").write_text(burn(0, late=(1, factor, 1)))
    (run / "run.yaml").write_text(
        "{id: r1, stage: load, node: n1, started: 2026-03-02T10:00Z, ended: 2026-03-02T10:11Z}"
    )

    assert check(document_from(Plan, plan), tmp_path).verdict == verdict


HEALTHY = {
    "sensors": (
        "FAN1             | 41h | ok  | 29.1 | 9000 RPM\n"
        "FAN2             | 42h | ok  | 29.2 | 9100 RPM\n"
        "FAN3             | 43h | ns  | 29.3 | No Reading\n"
        "PS2 Fan          | 44h | ok  | 10.2 | 4000 RPM\n"
        "PS2 Status       | C2h | ok  | 10.2 | Presence detected\n"
    ),
    "lspci": (
        "05:00.0 Bridge: NVIDIA Corporation GH100 [H100 NVSwitch] (rev a1)\n"
        "06:00.0 Bridge: NVIDIA Corporation GH100 [H100 NVSwitch] (rev a1)\n"
        "e0:00.0 Infiniband controller: Mellanox Technologies MT2910 Family\n"
        "f0:00.0 Non-Volatile memory controller: Samsung Electronics Co Ltd\n"
    ),
    "ethtool": "NIC statistics:\n     rx_packets: 354153611\n     rx_crc_errors_phy: 2\n",
    "dmesg": "[ 4000.000000] audit: type=1400\n",
}
LOGGED = "audit: type=1400"
LATER = "\n[ 4001.000000] "
FLAP = LATER.join(f"ice 0000:1a:00.0 ens1: NIC Link is {state}" for state in ("up", "Down") * 7)
CHECKS = LATER.join(["mce: [Hardware Error]: Machine check events logged"] * 21)
HOT = "CPU7: Core temperature above threshold, cpu clock throttled (total events = {})"
#: A file, what is changed in it, and all that is then said of its server.
CHANGES = [
    (
        "sensors",
        "9100 RPM",
        "0 RPM",
        "Sensor FAN2 showed a fan standing still, unlike on the other servers.",
    ),
    (
        "sensors",
        "ok  | 29.2 | 9100 RPM",
        "ns  | 29.2 | No Reading",
        "Sensor FAN2 had no reading from a fan, unlike on the other servers.",
    ),
    ("sensors", "4000 RPM", "0 RPM", ""),
    (
        "sensors",
        "detected",
        "detected, Failure detected",
        "Power supply PS2 Status failed or lost its power.",
    ),
    (
        "lspci",
        "06:00.0 Bridge",
        "06:00.0 Other",
        "It has 1 bridge chips (such as NVSwitches), where its peers have 2.",
    ),
    ("lspci", "Infiniband", "Other", "It has 0 InfiniBand adapters, where its peers have 1."),
    ("lspci", "Non-Volatile", "Other", "It has 0 NVMe disks, where its peers have 1."),
    ("ethtool", "phy: 2", "phy: 4418822", "A port received 4,418,822 damaged frames."),
    ("dmesg", LOGGED, FLAP, "Port ens1 kept losing its link. The log shows it 6 times."),
    (
        "dmesg",
        LOGGED,
        CHECKS,
        "A processor or memory module logged many corrected errors. The log shows it 21 times.",
    ),
    ("dmesg", LOGGED, HOT.format(900), "A processor overheated and slowed down 900 times."),
    ("dmesg", LOGGED, HOT.format(2), ""),
    (
        "dmesg",
        LOGGED,
        "EXT4-fs error (device md0): x",
        "The file system on md0 is damaged, or could not be written.",
    ),
]


def test_a_host_fault_is_said_once_and_only_of_its_server(supplier):
    for number, (changed, old, new, _) in enumerate(CHANGES):
        for tool, text in HEALTHY.items():
            supplier.write(f"n{number}", tool, text.replace(old, new) if tool == changed else text)

    answer = supplier.inspect().answer

    assert [said(answer, f"n{n}") for n in range(len(CHANGES))] == [one[3] for one in CHANGES]


CARD = """\
==============NVSMI LOG==============

Attached GPUs                             : 1
GPU 00000000:19:00.0
    Remapped Rows
        Bank Remap Availability Histogram
            None                          : {banks} bank(s)
    Applications Clocks
        Graphics                          : {clock} MHz
    Processes                             : None
"""


def test_a_card_with_no_spare_rows_or_another_clock_is_suspect(supplier):
    for node, banks, clock in [
        ("node1", 0, 1980),
        ("node2", 1, 1980),
        ("node3", 0, 1200),
        ("node4", 0, 1980),
    ]:
        supplier.write(node, "query", CARD.format(banks=banks, clock=clock))

    answer = supplier.inspect().answer

    assert flagged(answer) == {"node2": "suspect", "node3": "suspect"}
    assert unsaid(answer, {"node2": "no spare rows", "node3": "set to 1,200 MHz"}) == {}


def test_an_amd_card_that_reports_link_errors_is_suspect(supplier):
    for node, status in [("node1", "NO_ERRORS"), ("node2", "ERROR"), ("node3", "MULTIPLE_ERRORS")]:
        usage = f"    USAGE:\n        GFX_ACTIVITY: {node[-1]} %\n"
        supplier.write(
            node, "metric", f"GPU: 0\n{usage}    XGMI_ERR: AMDSMI_XGMI_STATUS_{status}\n\n"
        )

    answer = supplier.inspect().answer

    assert flagged(answer) == {"node2": "suspect", "node3": "suspect"}
    assert "(XGMI)" in said(answer, "node2")


def test_a_good_repeat_does_not_hide_a_slow_exchange(supplier):
    for number in range(3):
        supplier.send(f"n{number}", only=["nccl"])
    slow = all_reduce(supplier.machine("spare", {"within": 0.92}))
    supplier.write("n1", "nccl again", slow.replace("spare", "n1"))

    (sign,) = supplier.inspect().answer.signs

    assert (sign.file, sign.text[:28]) == ("n1/nccl_again.txt", "Its cards exchanged data 8 %")


def test_a_chart_names_the_server_that_stands_out_and_keeps_names_in_order():
    names = [f"server{number}" for number in range(1, 31)] + ["athena-1"]
    points = [Point(node=n, part="", value=1, is_flagged=n == "server17") for n in names]
    comparison = Comparison(title="Rate", hardware="", unit="", points=points, lower_limit=0.5)

    (section,) = sections_of([comparison])

    labels = re.findall(r">((?:server|athena-)\d+)<", section.pictures[0].svg)
    assert "server17" in labels
    assert labels == [name for name in ("athena-1", *names[:-1]) if name in labels]


def test_a_lane_in_use_that_is_dark(supplier):
    sample = (ROOT / "tests/evidence/formats/samples/mlxlink/infiniband.txt").read_text()
    # An older release has no such counter, and is whole without it.
    sample = re.sub(r"Link Error Recovery Counter.*\n", "", sample)
    sample = re.sub(r"(?s)(Module Info.*)(Physical Counters and.*)", r"\2\1", sample)
    for node, lanes in (("gpu01", "-3.515"), ("gpu02", "-14.2"), ("gpu03", "-3.5,-40,-40")):
        supplier.write(node, "mlxlink", sample.replace("-3.515", lanes))

    answer = supplier.inspect().answer

    assert flagged(answer) == {"gpu02": "suspect"}
    assert "light" in said(answer, "gpu02")


def test_a_short_burn_in_a_run_of_its_own_beside_a_long_one_is_no_sign(supplier):
    for number, node in enumerate(("gpu01", "gpu02", "gpu03")):
        for hour, seconds in enumerate((1800, 1800, 600)):
            times = f"started: 2026-09-14T1{hour}:00:00Z, ended: 2026-09-14T1{hour}:40:00Z"
            run = f"{node}-{hour}"
            supplier.write(run, "burn", burn(10 * number + hour, seconds=seconds))
            (supplier.sent / run / "run.yaml").write_text(
                f"{{id: {run}, stage: load, node: {node}, {times}}}"
            )

    answer = supplier.inspect().answer

    assert answer.nodes == dict.fromkeys(("gpu01", "gpu02", "gpu03"), "ok")
