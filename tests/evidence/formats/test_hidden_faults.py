"""Synthetic files in which a careless reader would lose the one bad value."""

import zipfile
from pathlib import Path

import pytest

from evidence.formats import read_file
from tests.evidence.formats.saving import read

FIO = Path(__file__).parent / "samples/fio"
BOOT = "[    0.000000] Linux version 6.8.0\n[    1.500000] pci 0000:18:00.0: enabled\n"
ECC = "index, ecc.errors.uncorrected.volatile.sram, ecc.errors.uncorrected.volatile.dram\n"
JUNCTION = "GPU[0]\t\t: Temperature (Sensor junction) (C): {}\n"


def values(path, metric):
    return [one["value"] for one in read_file(path).observations() if one["metric"] == metric]


@pytest.mark.parametrize(
    ("command", "shows_absence"),
    [
        ("sudo dmesg", True),
        ("journalctl -k --no-pager -o short-precise", True),
        ("sudo dmesg --level=info", False),
        ("dmesg -Tl info", False),
        ("journalctl -k -n 3", False),
        ("dmesg | /usr/bin/grep -v NVRM", False),
    ],
)
def test_a_filtered_kernel_log_proves_no_absence(command, shows_absence):
    (output,) = read(f"me@n1:~$ {command}\n{BOOT}").outputs

    assert ("kernel.xid" in output.watches) is shows_absence


@pytest.mark.parametrize(
    ("text", "metric", "expected"),
    [
        (ECC + "0, 0, [Insufficient Permissions]\n", "ecc.uncorrected", [None]),
        (ECC + "0, 2, [Insufficient Permissions]\n", "ecc.uncorrected", [2]),
        (ECC + "0, [N/A], 0\n", "ecc.uncorrected", [0]),
        (
            "gpu.power (W),gpu.temperature (degC),gpu\n9,40,0\n#N/A,99,0\n",
            "gpu.temperature",
            [40, 99],
        ),
        ("stat,metric,value\nmin,app.latency,1\nmean,app.latency,900\n", "app.latency", [1, 900]),
        (JUNCTION.format(40.0) + JUNCTION.format(110.0), "gpu.temperature", [40, 110]),
    ],
)
def test_no_reading_is_dropped_or_made_zero(tmp_path, text, metric, expected):
    (tmp_path / "out").write_text(text)

    assert values(tmp_path / "out", metric) == expected


def test_a_printed_fio_failure_counts_beside_another_runs_json(tmp_path):
    failed = "other: (groupid=0, jobs=1): err= 5 (file:io_u.c:1): pid=1\n"
    (tmp_path / "out").write_text((FIO / "version-2.json").read_text() + failed)

    assert "fail" in values(tmp_path / "out", "storage.status")


def test_a_tools_run_json_in_a_zip_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(FIO / "version-2.json", "run.json")

    assert values(tmp_path / "a.zip", "storage.status")


def test_a_row_that_was_left_out_is_a_problem():
    text = "index, temperature.gpu, power.draw [W]\n0, 40, 100 W\n0, 99\n0, 41, 100 W\n"

    (problem,) = read(text).outputs[0].coverage.problems

    assert (problem.severity, problem.line) == ("left_out", 3)
