"""Splits a terminal transcript into each command's output."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import re2

from evidence.formats import limits, prefixes
from evidence.formats.spool import Kept, Spool
from evidence.formats.text import Block, Text

TOOLS = (
    r"nvidia-smi|dcgmi|amd-smi|rocm-smi|dmesg|journalctl|lspci|lscpu|dmidecode|ibstat|ipmitool"
    r"|ibstatus|ibv_devinfo|mlxlink|mstlink|perfquery|ibqueryerrors|ibnetdiscover|iblinkinfo"
    r"|ibdiagnet|ethtool|lldpctl|lldpcli|iperf3|smartctl"
    r"|ipmi-sensors|sacct|nvbandwidth|gpu[_-]burn|p2pBandwidthLatencyTest|likwid-bench|fio|ior"
    r"|mdtest|xhpl|\w+_perf|osu_\w+|ib_\w+_(?:bw|lat)|mpirun|mpiexec|srun|pdsh|clush"
)
# A tool's name is taken for a command only with an option or nothing after it, which leaves out
# "# dmidecode 3.5" and "mpirun noticed that".
_KNOWN_COMMAND = (
    rf"(?:sudo )?(?:[\w.-]*+/)*+(?![\w-]{{60}})(?:{TOOLS})"
    r"(?: *+(?=\n)|(?: [a-z]++){0,2} ++(?=-\S|\|))"
)
_SHELL_PROMPT = (
    r"(?:\([\w.-]++\) ?)?(?:"
    r"[\w.-]++@[\w.-]++(?::[^\n$#]{0,200}+[$#]|(?: [^\s$#%]{1,200}+)? ?[$#%])"  # bash, zsh
    r"|\[[\w.-]++@[\w.-]++[ :][^\]\n]{0,200}+\] ?[$#]"  # Red Hat
    r"|(?:ba|z)?sh-[\d.]++[$#]|(?:[\w.-]++:)?~[\w./-]*+ ?[$#]"
    r"|PS [A-Z/][^>\n]{0,200}+>|[A-Z]:\\[^>\n]{0,200}+>|[$❯➜]"
    r")(?: ++|(?=\n))"
)
_PROMPT = rf" {{0,16}}+(?:{_SHELL_PROMPT}|(?:(?:[$#%>]|\++) ?)?(?={_KNOWN_COMMAND}))(?P<command>.*)"
_PROMPTS = re.compile(rf"\n(?:{prefixes.TIME}|{prefixes.RANK}){{0,2}}{_PROMPT}")
# Every prompt holds one of these. RE2 rules out a block far faster than `_PROMPTS` can.
_SIGNS = re2.compile(
    rf"[$❯➜]|@.*[#%]|sh-\d|~.*#|PS [A-Z/]|:\\|\b(?:{TOOLS})(?: .*[-|]| *\n)".encode()
)
_FILTER = re.compile(
    r"\| *(?:sudo )?(?:[\w/]{0,40}/)?(?:[ef]?grep|rg|head|tail|sed|awk)\b| --grep\b"
    r"|^ *(?:sudo )?(?:z?[ef]?grep|rg|head|tail(?! -[fF]| -n ?\+1\b)) "
    r"|\bdmesg\b[^|]{0,200} (?:-[a-zA-Z]{0,9}[lf]|--level|--facility)"
    r"|\bjournalctl\b[^|]{0,200} (?:-[abkqx]{0,9}[enpg]|--pager-end|--lines|--priority)"
)
_PROMPT_HOST = re.compile(r"[\w.-]@([\w.-]+)")
# These show a file, or start work elsewhere. Any other command runs where it is typed.
_NOT_HERE = re.compile(
    r"\b(?:z?cat|less|more|head|tail|ssh|srun|sbatch|sacct|mpirun|mpiexec|pdsh|clush|kubectl|ansible"
    r"|curl|talosctl)\b| (?:-[HM]\b|--host|--client|--machine|--directory|--file)"
)
_SENT_TO = re.compile(
    r"(?:sudo )?(?:ssh(?: -[46AtTqn]+| -[ilop] ?\S+)* (?:[\w.-]+@)?|srun .*?(?:-w |--nodelist[= ]))"
    r"(\w[\w.-]*) "
)


class _Prompt(NamedTuple):
    command: str | None
    host: str | None


def outputs(blocks: Iterable[Block], spool: Spool) -> list[Text]:
    """What precedes the first prompt, then what follows each. The last reaches the file's end."""
    parts: list[tuple[_Prompt, list[Kept]]] = [(_Prompt(None, None), [])]
    for block in blocks:
        for piece in _pieces(block):
            if isinstance(piece, _Prompt):
                parts.append((piece, []))
                limits.require(len(parts), limits.PARTS, "commands")
            elif piece.numbers:
                parts[-1][1].append(spool.keep(piece))
    return [Text(partial(spool.fetch, kept), True, *prompt) for prompt, kept in parts]


def is_filtered(command: str | None) -> bool:
    """Whether the command shows only some of the lines that its tool printed."""
    return bool(command and _FILTER.search(command))


def _host(prompt: str, command: str) -> str | None:
    """The machine that a command ran on, if its line shows that."""
    named = _SENT_TO.match(command)
    if not named and not _NOT_HERE.search(command.partition("|")[0]):
        named = _PROMPT_HOST.search(prompt)
    return named[1] if named else None


def _pieces(block: Block) -> Iterator[Block | _Prompt]:
    """Runs of output, and the commands between them."""
    is_dense_table = len(block.text) > limits.MIB // 4 and " " not in block.text
    if is_dense_table or not _SIGNS.search(block.text.encode()):
        yield block
        return
    start = row = 0
    # With a newline in front, a match starts at the prompt's own offset in the block.
    for prompt in _PROMPTS.finditer("\n" + block.text):
        rows = block.text.count("\n", start, prompt.start())
        yield Block(block.text[start : prompt.start()], block.numbers[row : row + rows])
        command = prompt["command"].strip()[:4096]
        yield _Prompt(command, _host(prompt[0].removesuffix(prompt["command"]), command))
        start, row = prompt.end(), row + rows + 1
    yield Block(block.text[start:], block.numbers[row:])
