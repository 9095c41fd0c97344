"""Which row of a packing list is its header, and what its columns hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from evidence.hosts import HostNames
from evidence.serials.spelling import Kind, is_placeholder, kind_named, rounded_range, words_of

Rows = Sequence[Sequence[str]]
#: Rows of titles may stand above the header.
HEADER_WITHIN = 40
_SAMPLE = 200
_SERIAL = re.compile(
    r"\b(?:serials?|serial(?:no|number)|ser no|s n|sns?|[a-z]{3,7}sn|service tag"
    r"|seriennummer|s[ée]rie)\b|серийн|序列号|シリアル"
)
_HOST = re.compile(
    r"(?:(?:gpu )?(?:host|hostname|node|nodename|server|system|machine|chassis|parent)"
    r"(?: (?:name|id|no|nr|number|label))?|installed in|fqdn)"
)
_DESCRIPTION = re.compile(
    r"\b(?:description|component|type|category|item|product|part|model|device)\b"
)
#: These look like serials, and are none.
_NO_SERIAL = re.compile(
    r"\b(?:p n|pn|mpn|part|sku|model|mac|ip|bmc|ipmi|guid|uuid|wwn|asset|order|po|invoice|date|time"
    r"|tracking|awb|box|carton|pallet|weight|price|qty|quantity|firmware|version|vbios|bios|rack"
    r"|location|password|warranty|phone|description|bus|lot|batch|hs)\b"
)


def _speaks_of_serials(text: str) -> bool:
    """As "GPU0 SN" does, and SN1234 does not."""
    is_a_serial = " " not in text and re.search(r"\d{3}", text)
    return not is_a_serial and bool(_SERIAL.search(words_of(text)))


def looks_like_serial(text: str) -> bool:
    if rounded_range(text):
        return True
    is_a_date = re.fullmatch(r"\d{1,4}([-./])\d\d?\1\d{1,4}", text)
    has_digits = sum(map(str.isdigit, text)) >= 2 and not _speaks_of_serials(text)
    return bool(re.fullmatch(r"[\w./+-]{7,40}", text)) and has_digits and not is_a_date


@dataclass
class Columns:
    header: Sequence[str]
    #: The first row below the header.
    first_row: int
    serials: list[int] = field(default_factory=list)
    #: The server's own serial, which is among `serials`.
    chassis: int | None = None
    #: The server's name, or the supplier's own label for it.
    host: int | None = None
    descriptions: list[int] = field(default_factory=list)

    @property
    def names_its_parts(self) -> bool:
        """A row is then one server. Columns that are all headed alike only save paper."""
        return len({self.header[one] for one in self.serials if one != self.chassis}) > 1


def columns_of(rows: Rows, hosts: HostNames) -> Columns:
    """By their headings where those say it, and otherwise by what stands below them."""
    at, width = _header_row(rows), max(map(len, rows), default=0)
    header = [*(rows[at] if at >= 0 else ()), *[""] * width][:width]
    columns, below = Columns(header, at + 1), [row for row in rows[at + 1 :] if any(row)][:_SAMPLE]
    labels: list[int] = []
    for column, heading in enumerate(header):
        words = words_of(heading)
        cells = [row[column] for row in below if not is_placeholder(row[column])]
        cells = [text for text in cells if text != heading]
        if not cells:
            continue
        if _speaks_of_serials(heading):
            columns.serials.append(column)
        elif 2 * sum(hosts.find(text) is not None for text in cells) > len(cells):
            columns.host = column if columns.host is None else columns.host
        elif _HOST.fullmatch(words):
            is_serial = all(looks_like_serial(text) and not _is_a_name(text) for text in cells)
            (columns.serials if is_serial and "name" not in words else labels).append(column)
        elif not _NO_SERIAL.search(words) and _are_serials(cells):
            columns.serials.append(column)
        elif _DESCRIPTION.search(words) or any(map(kind_named, cells[:20])):
            columns.descriptions.append(column)
    if columns.host is None and labels:
        columns.host = labels[0]
    servers = (n for n in columns.serials if _is_of_the_server(header[n]))
    columns.chassis = next(servers, None)
    return columns


def _is_a_name(text: str) -> bool:
    return bool(re.search(r"[a-z]{3}|(?i:server|node|gpu|host)", text))


def _is_of_the_server(heading: str) -> bool:
    return kind_named(heading) is Kind.SERVER or "parent" in words_of(heading)


def _are_serials(cells: Sequence[str]) -> bool:
    """Nearly all look like it and, unlike part numbers, they differ."""
    fitting = [text for text in cells if looks_like_serial(text)]
    whole = [text for text in fitting if not rounded_range(text)]
    return len(fitting) >= 0.8 * len(cells) and len(set(whole)) >= 0.8 * len(whole)


def _header_row(rows: Rows) -> int:
    """The fullest row of words that has serials under it. -1 if there is none."""
    fits = []
    for at, row in enumerate(rows[:HEADER_WITHIN]):
        below = [one for one in rows[at + 1 : at + 6] if any(one)][:3]
        over = [n for n, text in enumerate(row) if text and any(one[n] for one in below)]
        is_named = any(_speaks_of_serials(row[n]) for n in over)
        serials = [any(looks_like_serial(one[n]) for n in over) for one in below]
        if (is_named or any(serials)) and not any(map(looks_like_serial, row)):
            # A title may speak of serials too, and a row such as "Rail kit, 2" may be as full.
            fits.append((is_named and len(over) > 1, len(over), is_named, serials[0], -at))
    return -max(fits)[-1] if fits else -1
