"""Takes nvidia-bug-report.log apart into the outputs of the commands that its script ran."""

import re
from collections.abc import Iterable
from functools import partial

from evidence.formats import limits
from evidence.formats.spool import Kept, Spool
from evidence.formats.text import Block, Text

CUT = "The bug report stops before its closing line, so its later sections are missing."
_START = re.compile(r"^_{40,} *\n\s*Start of NVIDIA bug report log file", re.MULTILINE)
_CHARACTERS_BEFORE_START = 4096
# A rule opens most sections, but the script also echoes one command straight after another.
_HEADING = re.compile(
    r"\n(?:_{40,} *|(?P<end>End of NVIDIA bug report log file).*|uname: \S+ (?P<host>\S+).*"
    r"|(?P<scan>Scanning kernel log files).*|(?P<dmesg>dmesg): *"
    r"|\*\*\* (?P<log>/var/log/(?:kern\.log|kernel\.log|messages|syslog|dmesg)) *"
    r"|Running InfiniBand commands.*|Skipping .*"
    r"|(?P<command>(?:(?:/[\w.+-]++){0,8}/s?bin/[\w.+-]++|nvidia-smi|lspci|dmidecode|ibstat)"
    r"(?: (?:-|nvlink|topo|conf-compute|sel|sdr|sensor|status|info).*)?))(?=\n)"
)
# Left out are the lists that a fuller one repeats, and the fabric, which is not this machine.
_OF_THIS_MACHINE = re.compile(
    r"(?:\S*/)?(?:nvidia-smi(?!.*(?:--unit|--remotelinkinfo|conf-compute))|lspci(?! -nnt?v?$)"
    r"|dmidecode|lscpu|ibstat|ibv_devinfo|mlxlink|ipmitool|dmesg)(?: |$)"
)


def is_start(block: Block) -> bool:
    return bool(_START.search(block.text, 0, _CHARACTERS_BEFORE_START))


def outputs(blocks: Iterable[Block], spool: Spool) -> tuple[list[Text], bool]:
    """The sections on the machine's hardware, and whether the report reaches its closing line."""
    sections: list[tuple[str, str | None, list[Kept]]] = []
    host: str | None = None
    is_wanted = is_whole = False

    def keep(piece: Block) -> None:
        if is_wanted and piece.numbers:
            sections[-1][2].append(spool.keep(piece))

    for block in blocks:
        start = row = 0
        # With a newline in front, a match starts at the heading's own offset in the block.
        for heading in _HEADING.finditer("\n" + block.text):
            rows = block.text.count("\n", start, heading.start())
            keep(Block(block.text[start : heading.start()], block.numbers[row : row + rows]))
            start, row = heading.end(), row + rows + 1
            host, is_whole = heading["host"] or host, bool(heading["end"])
            command = _command(heading)
            if is_wanted := bool(command):
                sections.append((command, host, []))
                limits.require(len(sections), limits.PARTS, "commands")
        keep(Block(block.text[start:], block.numbers[row:]))
    texts = [Text(partial(spool.fetch, kept), True, typed, on) for typed, on, kept in sections]
    if is_wanted:
        texts[-1].terminated = False
    return texts, is_whole


def _command(heading: re.Match[str]) -> str:
    """As it would be typed. Empty for a section that is not read."""
    if heading["scan"]:
        return "grep NVRM in the system's logs"
    if heading["log"]:
        return f"cat {heading['log']}"
    command = (heading["dmesg"] or heading["command"] or "").strip()[:4096]
    return command if _OF_THIS_MACHINE.match(command) else ""
