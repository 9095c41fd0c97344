import gzip
import os
from dataclasses import replace

import pytest

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import FORMATS, limits, read_file
from tests.evidence.formats.saving import (
    BOOT,
    CARDS,
    TABLE,
    TELEMETRY,
    XID,
    facts,
    prefixed,
    read,
    values,
)

CHATTER = "Loading shard of the data set, please wait a little longer\n" * 30_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \r\n\n", "empty"),
        (bytes(range(256)) * 8, "binary"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "PNG"),
        (b"The pump was replaced on Monday.\n", "No reader recognises"),
    ],
)
def test_says_why_a_file_is_unknown(content, cause):
    with pytest.raises(UnknownFormat, match=cause):
        read(content)


def test_a_path_that_is_no_file_is_unreadable_not_unknown(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    for name, cause in (("absent", "No such file"), (".", "folder"), ("pipe", "pipe")):
        with pytest.raises(UnreadableOutput, match=cause) as refusal:
            read_file(tmp_path / name)
        assert not isinstance(refusal.value, UnknownFormat)


def test_a_misspelt_format_gets_a_suggestion():
    with pytest.raises(UnreadableOutput, match="Did you mean measurements"):
        read(TABLE, format="measurement")


def test_a_recognised_file_without_results_says_so():
    assert "holds no results" in read("metric,value\n").warnings[0]


def test_a_quiet_kernel_log_is_a_result():
    reading = read(BOOT)

    assert reading.warnings == ()
    assert "kernel.xid" in reading.outputs[0].watches


def test_a_fault_in_a_reader_is_an_ordinary_refusal(monkeypatch):
    broken = replace(FORMATS["measurements"], read=lambda text, found: [][0])
    monkeypatch.setitem(FORMATS, "measurements", broken)

    with pytest.raises(UnreadableOutput, match="IndexError"):
        read(TABLE)


def test_an_event_late_in_a_long_log_is_found():
    (event,) = read(CHATTER + XID + CHATTER).observations()

    assert (event["metric"], event["line"]) == ("kernel.xid", 30_001)


def test_a_log_cut_inside_an_event_is_no_evidence_of_silence():
    reading = read(BOOT + XID[: XID.index("48") + 1])

    assert values(reading, "kernel.xid") == []
    assert reading.outputs[0].cut_off
    assert not reading.outputs[0].watches


def test_a_syslog_with_few_kernel_lines_is_a_kernel_log():
    chatter = "Apr  7 09:15:00 gpu-01 CRON[411]: session opened for user root\n" * 9000

    reading = read(chatter + "Apr  7 09:16:00 gpu-01 kernel: [ 1.500000] PCI: Using ACPI\n")

    assert "kernel.xid" in reading.outputs[0].watches


def test_an_event_in_another_tools_output_counts():
    reading = read(CARDS + XID)

    assert values(reading, "kernel.xid") == [48]
    assert len(values(reading, "gpu.model")) == 2


def test_a_kernel_log_keeps_its_times_behind_a_host():
    line = XID.replace("[ 9120.331000]", "2026-04-07T09:15:00,000000+02:00")

    (event,) = read(prefixed("gpu-01: ", line)).observations()

    assert event["time"] == "2026-04-07T07:15:00+00:00"


def test_a_leading_time_is_a_column_under_a_header_without_one():
    reading = read("time\tmetric\tvalue\n2026-04-07 09:15:00\tapp.rate\t5\n")

    assert facts(reading) == [("app.rate", (), 5, None, "2026-04-07T09:15:00")]


def test_lines_keep_their_numbers_through_cleaning():
    text = "From the ticket:\n\n" + prefixed("> ", "$ nvidia-smi -L\n" + CARDS)

    assert {row["line"] for row in read(text).observations()} == {4, 5}


def test_a_fenced_paste_reads_like_the_file():
    assert facts(read(f"```text\n{TELEMETRY}```")) == facts(read(TELEMETRY))


def test_zeros_left_by_a_crash_do_not_make_a_log_binary():
    assert values(read(BOOT.encode() + b"\0" * 4096 + XID.encode())) == [48]


def test_cut_gzip_yields_its_whole_lines():
    rows = "".join(f"app.rate,{1000 + n * 7919 % 8999}\n" for n in range(5000))
    packed = gzip.compress(f"metric,value\n{rows}".encode())

    reading = read(packed[: len(packed) // 2])

    found = values(reading)
    assert len(found) > 1000
    assert found == values(read(packed))[: len(found)]
    assert reading.outputs[0].cut_off


def test_gzip_with_a_wrong_checksum_is_refused():
    packed = bytearray(gzip.compress(TABLE.encode()))
    packed[-8] ^= 1

    with pytest.raises(UnreadableOutput, match="damaged"):
        read(bytes(packed))


@pytest.mark.parametrize(
    ("limit", "content", "cause"),
    [
        ("FILE_BYTES", TABLE, "larger than"),
        ("LINES", TABLE, "more than 1 lines"),
        ("LINE_CHARACTERS", "no newline", "characters in a line"),
        ("TABLE_ROWS", TABLE, "more than 1 rows"),
        ("TABLE_COLUMNS", TABLE, "more than 1 columns"),
        ("OBSERVATIONS", TELEMETRY, "more than 1 observations"),
        ("SINGLE_OBSERVATIONS", CARDS, "more than 1 observations"),
        ("PARTS", prefixed("gpu-[1-2]: ", TABLE), "more than 1 outputs"),
        ("PADDED_CELLS", "metric,value,unit,gpu\na,1\n", "more than 1 missing cells"),
        ("PARTS", "$ ls\n$ ls\n", "more than 1 commands"),
    ],
)
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, content, cause):
    monkeypatch.setattr(limits, limit, 1)

    with pytest.raises(UnreadableOutput, match=cause):
        read(content)


def test_deep_json_is_refused():
    with pytest.raises(UnreadableOutput, match="nested too deeply"):
        read('{"metric": "a", "value": 1}\n{"metric": ' + "[" * 100_000 + "}\n")
