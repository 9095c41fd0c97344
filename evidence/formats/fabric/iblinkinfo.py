"""Reads `iblinkinfo`, in blocks or with `-l`, of a whole fabric or of one port."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from evidence.formats import commands
from evidence.formats.benchmarks.scanning import left_out
from evidence.formats.cleaning import contains
from evidence.formats.fabric.cables import End, Link, report_link, require_both_ends
from evidence.formats.fabric.failures import (
    DIAGS_FAILURE,
    report_failure,
    require_results,
    require_unfiltered,
)
from evidence.formats.fabric.ports import INFINIBAND, spelt
from evidence.formats.hardware.cells import Labels, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_NODE = re.compile(r"(?:Switch:? 0x([0-9a-f]{16})|CA:|Router:) ?(.*):")
_PORT = r"([0-9]{1,5}) +([0-9]{1,3})\[[ 0-9]{1,3}\]"
_ROW = re.compile(
    rf'(?:0x([0-9a-f]{{16}}) +)?(?:"(.*?)" +)?{_PORT} ==\( *+'
    r"(?:(\w+?)X +(\S+).*? )?(\w+)/ *(\w+)\)(?: \(HOQ[^)]*\))?==> *(.*)"
)
_ROW_START = re.compile(rf'^[ \t]*+(?:0x[0-9a-f]{{16}} +)?(?:".*?" +)?{_PORT} ==\(', re.MULTILINE)
_FAR = re.compile(rf'(?:0x([0-9a-f]{{16}}) +)?{_PORT} "(.*)" \(.*\)')
_NO_PEER = re.compile(r'\[ +\] "" \( ?\)')
_VALUED = ("-C", "--Ca", "-P", "--Port", "-D", "--Direct", "-G", "-S", "-n")
#: With these, the far ends of the listed ports are not listed themselves.
_NARROWING = ("-D", "--Direct", "-G", "--port-guid", "-S", "--switches-only", "--cas-only")


class _Row(NamedTuple):
    link: Link
    lid: str
    far_lid: str | None
    state: str
    physical_state: str


def recognise(head: str) -> Match:
    # ibqueryerrors quotes these rows, after `Link info:`.
    return Match.CERTAIN if contains(head, "] ==(") and _ROW_START.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    given = commands.arguments(text.command, "iblinkinfo", _VALUED)
    # The path `0` leads to the adapter itself. Any other command only goes through it.
    device = given.value("-C", "--Ca") if given.value("-D", "--Direct") == "0" else None
    rows = _with_far_guids(list(_rows(text, found, device)))
    # A switch's ports share its GUID.
    has_switch = any(count > 1 for count in Counter(row.link.near.guid for row in rows).values())
    for row in rows:
        labels = {**row.link.labels(), "link_layer": INFINIBAND}
        if device:
            labels |= {"device": device, "port": row.link.near.port}
        _report_link(row, labels, found)
        # A switch's unused port looks like one whose node is down. A requirement on the nodes'
        # InfiniBand ports must neither fail on the first nor pass without the second.
        _report_states(row, labels | {"link_layer": None} if has_switch else labels, found)
    if len(rows) > 1 and not given.has(*_NARROWING):
        require_both_ends([row.link for row in rows], found)
    require_unfiltered(text, found)
    require_results(text, found, {"device": device})
    return coverage(found, has_closing=False, cards=())


def _rows(text: Text, found: Collector, device: str | None) -> Iterator[_Row]:
    node_guid, node_name = None, ""
    for number, raw in whole_lines(text, found, lambda line: line.rstrip().endswith(" )")):
        line = raw.strip()
        row = _ROW.fullmatch(line)
        far = _FAR.fullmatch(row[9]) if row else None
        if row and (far or _NO_PEER.fullmatch(row[9]) or row[9] == '"Port not available"'):
            guid, name, lid, port, width, speed, state, physical_state, _ = row.groups()
            near = End(node_name if name is None else name, port, guid or node_guid)
            peer = End(far[4], far[3], far[1]) if far else None
            link = Link(number, near, peer, width or "", speed or "")
            yield _Row(link, lid, far[2] if far else None, state, physical_state)
        elif "] ==(" in line and not line.startswith("Link info:"):
            left_out(found, number, "the port's line is not whole")
        elif node := _NODE.fullmatch(line):
            node_guid, node_name = node.groups()
        elif DIAGS_FAILURE.match(line):
            report_failure(found, line, number, {"device": device})


def _with_far_guids(rows: list[_Row]) -> list[_Row]:
    """Without `-l`, a peer's GUID is only in its own row. Its LID leads there."""
    # Until a subnet manager gives LIDs out, every port has one of these.
    guids = {row.lid: row.link.near.guid for row in rows if row.lid not in ("0", "65535")}
    completed = []
    for row in rows:
        far = row.link.far
        if far and not far.guid:
            far = far._replace(guid=guids.get(row.far_lid or ""))
        completed.append(row._replace(link=row.link._replace(far=far)))
    return completed


def _report_link(row: _Row, labels: Labels, found: Collector) -> None:
    if row.link.far or row.state == "Down":
        report_link(found, row.link, labels)
    else:  # the link is up, but what is behind it does not answer
        found.add("link.connected", None, line=row.link.line, labels=labels)


def _report_states(row: _Row, labels: Labels, found: Collector) -> None:
    for metric, printed in (("ib.state", row.state), ("ib.physical_state", row.physical_state)):
        report(found, metric, spelt(metric, printed), row.link.line, labels)


FORMAT = Format(
    id="iblinkinfo",
    title="The links of an InfiniBand fabric, or of one adapter",
    command="sudo iblinkinfo -l; sudo iblinkinfo -l -C mlx5_0 -P 1 -D 0",
    metrics=metric_names(
        "link.connected", "ib.state", "ib.physical_state", "ib.width", "ib.rate", "tool.error"
    ),
    kind=OutputKind.REPORT,
    notes={"ib.state": "In a list with switches it has no `link_layer`, since ports may be unused"},
    recognise=recognise,
    recognise_command=lambda command: commands.runs_alone(command, "iblinkinfo"),
    read=read,
)
