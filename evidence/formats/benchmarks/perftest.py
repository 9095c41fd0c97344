"""perftest: ib_write_bw, ib_read_lat and their siblings."""

import re

from evidence.formats.benchmarks import perftest_json
from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    Labels,
    add_row,
    is_row,
    scan,
    unit_spelling,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_TITLE = re.compile(r"(RDMA_Write|RDMA_Read|Send|Atomic)([\w ]{0,60}?) (BW|Latency) Test")
_HEADER = re.compile(r"#bytes\s+(?:#sl\s+)?#iterations\s+(?:BW peak|t_min|t_avg)\[")
_HEADING = re.compile(r"#\w+|tps average|[^\s\[][^\[#]{0,30}\[[^\]]{1,9}\]")
_BANDWIDTH = re.compile(r"BW (peak|average)\[(.+)\]")
_LATENCY = re.compile(r"(?:t_(min|max|typical|avg)|([0-9.]+)% percentile)\[(usec|cycles)\]")
_ERRORS = re.compile(
    r"Completion with error|Failed status [0-9]|Failed to (?:complete|exchange|modify|create)"
    r"|Couldn't (?:connect|listen|create|allocate|register|post|read remote)"
    r"|Unable to (?:find|init|create|open|set up|[Cc]onnect|perform|read|write)"
    r"|Did not get Message for|IB device \S+ not found|Port number [0-9]+ state is"
    r"|VALIDATION: FAILED"
)


def recognise(head: str) -> Match:
    if _HEADER.search(head) or perftest_json.OPENING.search(head):
        return Match.CERTAIN
    return Match.LIKELY if "Dual-port" in head and _TITLE.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    # Only the table states its units, so it is preferred where a log has both.
    if perftest_json.OPENING.search(text.head) and not _HEADER.search(text.head):
        perftest_json.read(text, found)
        return
    test: Labels = {}
    columns: list[Column | None] = []
    has_rows = False
    for number, line in scan(text, found, _ERRORS, decimals=6):
        cells = line.split()
        if title := _TITLE.match(line.strip()):
            test, has_rows = perftest_json.test_labels(title), False
        elif header := _HEADER.search(line):
            columns = [_column(name) for name in _HEADING.findall(line[header.start() :][:500])]
        elif columns and is_row(cells):
            has_rows = True
            add_row(found, columns, cells, number, {**test, "size": cells[0]})
    if not has_rows:
        found.cut_off("The last test stops before its first row.")


def _column(heading: str) -> Column | None:
    if bandwidth := _BANDWIDTH.fullmatch(heading):
        is_peak = bandwidth[1] == "peak"
        labels = {"stat": "peak" if is_peak else "avg"}
        unit = unit_spelling(bandwidth[2])
        return Column("rdma.bandwidth", unit, labels, zero_is_unmeasured=is_peak)
    if latency := _LATENCY.fullmatch(heading):
        labels = {"stat": latency[1], "percentile": latency[2]}
        return Column("rdma.latency", unit_spelling(latency[3]), labels)
    return Column("rdma.message_rate", "Mpps") if heading == "MsgRate[Mpps]" else None


FORMAT = Format(
    id="perftest",
    title="perftest (ib_write_bw, ib_write_lat and others)",
    command="ib_write_bw -d mlx5_0 -a --report_gbits SERVER",
    metrics={
        "rdma.bandwidth": "Average and peak bandwidth, by size (Gb/s, MB/s or MiB/s, as printed)",
        "rdma.latency": "Latency, by size and stat or percentile; typical is the median (us)",
        "rdma.message_rate": "Messages sent, by size (Mpps)",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
