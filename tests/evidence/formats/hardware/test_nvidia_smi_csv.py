"""The texts are synthetic, in the layout of drivers 525 to 590."""

import pytest

from evidence.errors import UnreadableOutput
from tests.evidence.formats.saving import TELEMETRY, facts, read, values

HEADER, FIRST, SECOND = TELEMETRY.splitlines(True)


def labels(reading, metric, *names):
    rows = (row for row in reading.observations() if row["metric"] == metric)
    return [tuple(row["labels"].get(name) for name in names) for row in rows]


def test_a_row_gives_timed_readings_with_every_identity():
    reading = read(
        "timestamp, index, uuid, pci.bus_id, power.draw [W]\n"
        "2026/04/07 09:15:00.120, 3, GPU-aa01, 00000000:3B:00.0, 612.50 W\n"
    )

    assert list(reading.observations())[-1] == {
        "metric": "gpu.power",
        "labels": {"gpu": "3", "uuid": "GPU-aa01", "bus_id": "0000:3b:00.0", "sample": "0"},
        "value": 612.5,
        "unit": "W",
        "time": "2026-04-07T09:15:00.120000",
        "line": 2,
    }


@pytest.mark.parametrize(
    "text",
    [
        TELEMETRY.replace("0 W", "0").replace("5 W", "5"),
        HEADER + FIRST + HEADER + SECOND,
        HEADER + FIRST + "\n" + SECOND.rstrip(),
        "Soak test;;;\nTimestamp;Index;Temperature.GPU;Power.Draw [W]\n;;;\n"
        "07.04.2026 09:15:00,120;0;61;612,5\n;;;\n07.04.2026 09:15:00,125;1;64;598,25\n",
        "$ nvidia-smi --query-gpu=timestamp,index,temperature.gpu,power.draw --format=csv,noheader"
        f"\n{FIRST}{SECOND}",
    ],
)
def test_other_flags_and_spreadsheets_change_nothing(text):
    reading = read(text)

    assert facts(reading) == facts(read(TELEMETRY))
    assert reading.warnings == ()


def test_a_new_header_changes_the_columns_and_samples_go_on():
    reading = read(
        TELEMETRY + "timestamp, power.draw [W], index, temperature.gpu\n"
        "2026/04/07 09:15:01.120, 70.00 W, 1, 66\n"
    )

    assert values(reading, "gpu.temperature") == [61, 64, 66]
    assert labels(reading, "gpu.power", "gpu", "sample") == [("0", "0"), ("1", "0"), ("1", "1")]


def test_an_error_line_is_reported_and_the_rows_go_on():
    error = "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error"

    reading = read(f"{HEADER}{FIRST}{error}\n{SECOND}")

    assert values(reading, "tool.error") == [error]
    assert [row["line"] for row in reading.observations() if row["unit"] == "W"] == [2, 4]


def test_a_lost_card_is_unavailable_and_an_error():
    reading = read(HEADER + "2026/04/07 09:15:00.120, 5, [GPU is lost], [GPU is lost]\n" * 2)

    assert values(reading, "gpu.temperature") == [None, None]
    assert labels(reading, "tool.error", "gpu") == [("5",)]


@pytest.mark.parametrize("word", ["event", "throttle"])
def test_reasons_come_from_their_columns_or_the_mask(word):
    reading = read(
        f"index, clocks_{word}_reasons.active, clocks_{word}_reasons.gpu_idle\n"
        "0, 0x0000000000000048, Active\n"
    )

    active = [row["labels"]["reason"] for row in reading.observations() if row["value"]]
    assert active == ["idle", "hw_slowdown", "hw_thermal"]
    assert len(reading) == 8


def test_ecc_counters_add_up_only_when_both_are_there():
    field = "ecc.errors.uncorrected"
    text = f"index, {field}.volatile.sram, {field}.volatile.dram, {field}.aggregate.dram\n"

    reading = read(text + "0, 1, 2, 0\n1, [N/A], 4, 0\n2, [N/A], [N/A], 0\n")

    assert values(reading) == [3, 4, None]


def test_rows_without_an_identity_say_so():
    reading = read("temperature.gpu\n61\n64\n")

    assert labels(reading, "gpu.temperature", "gpu", "sample") == [(None, None)] * 2
    assert "cannot be tied" in reading.warnings[0]


@pytest.mark.parametrize("length", range(1, len(SECOND) - 1))
def test_a_cut_row_is_left_out(length):
    reading = read(HEADER + FIRST + SECOND[:length])

    assert facts(reading) == facts(read(HEADER + FIRST))
    assert reading.outputs[0].cut_off


@pytest.mark.parametrize("time", ["2026/04/31 09:15:00.125", "0026/04/07 09:15:00.125", "né" * 60])
def test_an_impossible_time_is_refused_with_its_line(time):
    with pytest.raises(UnreadableOutput, match=r"Line 3: .* is not a date and time"):
        read(TELEMETRY.replace("2026/04/07 09:15:00.125", time))


def test_a_row_with_too_many_cells_is_refused():
    with pytest.raises(UnreadableOutput, match="Line 3 has 5 cells"):
        read(HEADER + FIRST + SECOND.replace("598.25", "598,25"))


def test_rows_without_a_header_are_not_guessed_at():
    with pytest.raises(UnreadableOutput, match="without noheader"):
        read(FIRST, format="nvidia-smi-csv")
