"""perftest: ib_write_bw, ib_read_lat and their siblings."""

import re
from dataclasses import dataclass, field

from evidence.formats.benchmarks import perftest_json
from evidence.formats.benchmarks.scanning import (
    Column,
    Labels,
    add_row,
    anonymous_coverage,
    is_broken_row,
    is_row,
    left_out,
    or_crash,
    scan,
    unit_spelling,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_TITLE = re.compile(r"(RDMA_Write|RDMA_Read|Send|Atomic)([\w ]{0,60}?) (BW|Latency) Test")
_HEADER = re.compile(r"#bytes\s+(?:#sl\s+)?#iterations\s+(?:BW peak|t_min|t_avg)\[")
_HEADING = re.compile(r"#\w+|tps average|[^\s\[][^\[#]{0,30}\[[^\]]{1,9}\]")
_BANDWIDTH = re.compile(r"BW (peak|average)\[(.+)\]")
_LATENCY = re.compile(r"(?:t_(min|max|typical|avg)|([0-9.]+)% percentile)\[(usec|cycles)\]")
_DEVICE = re.compile(r"Dual-port +: \w+\s+Device +: (\S{1,64})$")
_ADDRESS = re.compile(r"(local|remote) address: LID (?:0x)?([0-9a-f]+)")
_GID = re.compile(r"GID: ((?:[0-9a-f]+:){15}[0-9a-f]+)")
_FAILURES = (
    r"Completion with error at|Failed status [0-9]+: wr_id|Failed to complete run_iter"
    r"|Failed to exchange dat[ae] between server|Failed to modify QP|Unable to Connect the HCA"
    r"|Did not get Message for|IB device \S+ not found|Port number [0-9]+ state is"
    r"|VALIDATION: FAILED"
)
_ERRORS = re.compile(
    _FAILURES + r"|Completion with error|Failed status [0-9]"
    r"|Failed to (?:complete|exchange|modify|create)"
    r"|Couldn't (?:connect|listen|create|allocate|register|post|read remote)"
    r"|Unable to (?:find|init|create|open|set up|[Cc]onnect|perform|read|write)"
)
_LOOPBACK = {"loopback": "true"}
#: `-a` runs every power of two between these sizes.
_SMALLEST, _LARGEST = 2, 2**23


@dataclass
class _Test:
    """What stands under one title. A server and its client may both print into it."""

    labels: Labels = field(default_factory=dict)
    devices: set[str] = field(default_factory=set)
    sides: set[str] = field(default_factory=set)
    lids: set[int] = field(default_factory=set)
    gids: list[str] = field(default_factory=list)
    has_header: bool = False
    sizes: set[int] = field(default_factory=set)
    #: Rows have been printed, and the rule that closes them has not.
    is_open: bool = False

    @property
    def is_loopback(self) -> bool:
        """Both ends are one port. On Ethernet every LID is 0, and only the GID tells."""
        if len(self.sides) < 2 or len(self.lids) > 1 or len(set(self.gids)) > 1:
            return False
        return self.lids != {0} or (len(self.gids) > 1 and bool(self.gids[0].strip("0:")))

    def check_ending(self, found: Collector) -> None:
        is_sweep = len(self.sizes) > 1 or "direction" in self.labels
        if not self.sizes:
            found.cut_off("A test stops before its first row.")
        elif self.is_open and is_sweep and _SMALLEST in self.sizes and _LARGEST not in self.sizes:
            found.cut_off("A test stops before its largest size.")


def recognise(head: str) -> Match:
    if ("#iterations" in head and _HEADER.search(head)) or _has_report(head):
        return Match.CERTAIN
    return Match.LIKELY if "Dual-port" in head and _TITLE.search(head) else Match.NO


def _has_report(head: str) -> bool:
    return ("test_info" in head or "MsgSize" in head) and bool(perftest_json.OPENING.search(head))


def read(text: Text, found: Collector) -> Coverage:
    # Only the table states its units, so it is preferred where a log has both.
    if _has_report(text.head) and not _HEADER.search(text.head):
        perftest_json.read(text, found)
        return anonymous_coverage(found, has_closing=True)
    test = _Test()
    columns: list[Column | None] = []
    for number, raw in scan(text, found, _ERRORS, decimals=6):
        line, cells = raw.strip(), raw.split()
        if title := _TITLE.match(line):
            if test.has_header:
                test.check_ending(found)
            test = _Test(perftest_json.test_labels(title))
        elif device := _DEVICE.match(line):
            test.devices.add(device[1])
        elif address := _ADDRESS.match(line):
            test.sides.add(address[1])
            test.lids.add(int(address[2], 16))
        elif gid := _GID.match(line):
            test.gids.append(gid[1])
        elif header := _HEADER.search(line):
            columns = [_column(name) for name in _HEADING.findall(line[header.start() :][:500])]
            test.has_header = True
            if len(test.devices) == 1:
                test.labels = {**test.labels, "device": min(test.devices)}
            if test.is_loopback:
                test.labels = {**test.labels, **_LOOPBACK}
                why = "both ends have one address, so the test never left its adapter"
                found.problem(Severity.FAILED, why, line=number, labels=_LOOPBACK)
        elif line.startswith("---"):
            test.is_open = False
        elif columns and is_row(cells):
            if not test.sizes and (name := test.labels.get("device")):
                found.add("rdma.device", name, line=number, labels={"device": name})
            test.sizes.add(int(cells[0]))
            test.is_open = True
            add_row(found, columns, cells, number, {**test.labels, "size": cells[0]})
            if re.match(r"-[0-9]", cells[1]):
                why = "the count of iterations overflowed, and the figures are derived from it"
                found.problem(Severity.FAILED, why, line=number)
        elif test.has_header and (test.is_open or not test.sizes) and is_broken_row(cells):
            left_out(found, number, "the row is mixed with another message")
    test.check_ending(found)
    return anonymous_coverage(found, has_closing=not test.is_open)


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
    kind=OutputKind.BENCHMARK,
    metrics=("rdma.bandwidth", "rdma.latency", "rdma.message_rate", "rdma.device", TOOL_ERROR),
    notes={"rdma.bandwidth": "With `-b`, the sum of both directions: select by `direction`"},
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
