"""Which words of a path could name a machine, and which hostnames name none."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

_STOCK_HOST = re.compile(
    r"localhost|ubuntu(?:-?server)?|debian|centos|rocky|rhel|alma(?:linux)?|fedora|linux|sles"
    r"|(?:host|node)(?:name)?|server|unknown|none|\(none\)|n/?a|all|total|average|mean|median"
    r"|docker(?:-desktop)?|buildkitsandbox|live(?:cd)?"
)
# Kubernetes ends a pod's name with five characters that spell no word.
_CONTAINER = re.compile(
    r"[0-9a-f]{12}|.*-(?=(?:\d*[a-z]){3})[bcdfghjklmnpqrstvwxz24-9]{5}"
    r"|.*(?:job|test|nccl|mpi|train|bench).*-(?:worker|master|launcher)(?:-\d+)?"
)
_NO_SERVER = re.compile(r".*(?:login|bastion|jump|laptop|macbook|desktop).*|(?:head|mgmt|admin).*")
ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_MACHINE_WORDS = r"node|gpu|srv|server|host|dgx|hgx|cn|compute|worker|machine|system|unit|blade"
_MACHINE = re.compile(rf"(?:^|[^a-z])(?:{_MACHINE_WORDS})(?![a-z]{{2}})|node\d")
_PLACE = re.compile(
    r"(?:rack|row|pod|su|cab|cabinet|chassis|hall|room|site|dc|zone)"
    r"(?:-?[a-z]?\d+|-[a-z])|rack[a-r]"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_DATE = (
    rf"(?:20\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?{_DAY}|{_DAY}[-_.]{_DAY}[-_.]20\d\d"
    rf"|\d\d?[-_ ]?{_MONTH}[-_ ]?20\d\d|{_MONTH}[-_ ]?\d\d?(?:[-_ ]20\d\d)?)"
    r"(?:(?:[t_ -]| at )?\d\d[-_:.h]?\d\d(?:[-_:.m]?\d\d)?z?)?|20[23]\d-(?:0[1-9]|1[0-2])|1\d{9}"
)
# Tests and tools, what people call folders, and the endings of files.
_PLAIN = """
    nvidia nv smi nvsmi amd rocm dcgm dcgmi diag diagnostic dmesg journal journalctl syslog kern
    kernel message xid bug report burn burnin gpuburn stress soak nccl rccl allreduce alltoall
    allgather sendrecv reduce gather scatter broadcast perf perftest bench benchmark bandwidth
    nvbandwidth bw lat latency p2p nvlink topo topology query list static metric health inventory
    lspci lscpu lsblk dmidecode ibstat ibstatus ibv devinfo mlxlink ethtool lldp ipmi ipmitool sel
    sdr sensor bmc psu smart smartctl fio ior mdtest iperf osu imb hpl linpack stream gemm rvs
    superbench mlperf train training telemetry dmon ecc remap read write rand seq network fabric
    storage memory disk log result output out err stdout stderr data raw test retest rerun fat sat
    qa acceptance delivery shipment evidence upload attachment export archive backup copy old new
    final first second before after pre post baseline misc other extra tmp temp var home root
    summary readme note doc info status full all to vs and from of on for in client pair loopback
    load hot cold idle collective monday tuesday wednesday thursday friday saturday sunday
    slurm passed failed good bad
    txt csv tsv json jsonl xml yaml xlsx pdf md html png jpg gz tgz tar zip xz bz2 zst
"""
_NUMBERED = (
    r"run|test|retest|try|attempt|round|pass|iter|iteration|trial|step|stage|phase|day|week|part"
    r"|batch|lot|order|po|so|inv|invoice|rma|ticket|case|job|slurm|rank|level|rev|version|boot"
    r"|shipment|delivery|upload|port|rail|switch|leaf|spine|pdu|cuda|cpu|socket|numa|dimm|nic|hca"
)
_NOISE = (
    rf"{_DATE}|(?:{_NUMBERED})[-_ #]?\d+(?:-\d+)*|(?:dcgmi?|diag)[-_ ]?r?\d|v\d+(?:\.\d+)*"
    r"|gpu[-_ ]?burn|mlx\d[-_]\d+|nvme\d+(?:n\d+)?|(?:eth|ib|bond)\d+|(?:en|ib)[ops]\d\w*"
    r"|\d+x?[-_]?(?:gpu|node|rank|card)s?|\d+(?:[kmgt]i?b?|h|hrs?|min|s)|(?:fp|bf|tf|int)\d+"
    rf"|(?:{'|'.join(_PLAIN.split())})s?\d?"
)
_MODEL = re.compile(
    r"(?:(?:\d+x|dgx|hgx|gpu|node|server|sxm\d?|pcie|nvl\d*|g?[abh][1-38]00|l40s?|mi\d{3}[ax]?)s?-?)+"
)
_COPY_NUMBER = r" ?\(\d+\)"
_MOST_SHAPES = 100


class Segment(NamedTuple):
    """One folder's or file's name."""

    #: The words that could name a machine, in order.
    names: tuple[str, ...]
    #: With those taken out, so that it is equal for the same file of another machine.
    pattern: str
    #: The last rack or the like that it names.
    place: str
    #: As in `dmesg (2).txt`.
    copy_number: str


def is_stock(host: str, *, is_addressed: bool = False) -> bool:
    """Whether it is what any fresh install is called or, unless it was addressed, a container."""
    name = short(host).lower()
    return bool(_STOCK_HOST.fullmatch(name) or (not is_addressed and _CONTAINER.fullmatch(name)))


def is_a_model(name: str) -> bool:
    return bool(_MODEL.fullmatch(name.lower()))


def is_a_label(name: str) -> bool:
    """Whether it looks like a serial or an address rather than a hostname."""
    return bool(re.search(r"^\d|\d{5}|^sn|^[a-z0-9]+\d[a-z]+\d+[a-z]", name.lower()))


def is_no_server(host: str) -> bool:
    """Whether it is where people sit and type."""
    return bool(_NO_SERVER.fullmatch(host.lower()))


def short(host: str) -> str:
    return host if ADDRESS.fullmatch(host) else host.partition(".")[0]


@lru_cache(maxsize=2**16)
def loosely(name: str) -> str:
    """Equal for `gpu-1`, `GPU_01` and `gpu001`."""
    words = re.findall(r"[^\W\d_]+|\d+", name.lower())
    return " ".join((word.lstrip("0") or "0") if word.isdecimal() else word for word in words)


@lru_cache(maxsize=2**16)
def shape(name: str) -> str:
    """Equal for the names of one series."""
    return re.sub(r"\d+", "#", loosely(name))


@lru_cache(maxsize=2**16)
def sounds_like_a_machine(name: str) -> bool:
    return "#" in shape(name) and bool(_MACHINE.search(name.lower()))


class Lexer:
    def __init__(self, hosts: Iterable[str]) -> None:
        """A name of the series of one of `hosts` stays whole, whatever words are in it."""
        series = Counter(re.sub(r"\d+", r"\\d+", re.escape(host.lower())) for host in hosts)
        common = [one for one, _ in series.most_common(_MOST_SHAPES) if re.search("[a-ce-z]", one)]
        whole = "|".join([ADDRESS.pattern, *sorted(common, key=len, reverse=True)])
        self._marks = re.compile(
            rf"(?P<copy>{_COPY_NUMBER})|(?<![^\W_])(?:(?P<whole>{whole})|{_NOISE})(?![^\W_])",
            re.IGNORECASE,
        )
        self.segment = cache(self._segment)

    def _segment(self, text: str) -> Segment:
        words, pattern, copy_number, start = [], "", "", 0
        for mark in (*self._marks.finditer(text), None):
            between = text[start : mark.start() if mark else None]
            found = _words_in(between)
            words += found
            pattern += "*" if found else ""
            if mark and mark["whole"]:
                words.append(mark["whole"])
                pattern += "*"
            elif mark and mark["copy"]:
                copy_number = mark["copy"]
            elif mark:
                pattern += re.sub(r"\d+", "#", mark[0].lower())
            start = mark.end() if mark else start
        places = [word for word in words if _PLACE.fullmatch(word.lower())]
        names = (word for word in words if word not in places)
        return Segment(tuple(names), pattern, places[-1] if places else "", copy_number)


def _words_in(text: str) -> list[str]:
    """A hostname holds no space or underscore, but people write `Node 3` and `gpu_03`."""
    text = re.sub(r"(?<![^\W_])([^\W\d_]+)(?: #?|#)(?=\d)", r"\1-", text)
    joint = rf"(?<![^\W_])(?:[^\W\d_]+_(?=\d)|(?:{_MACHINE_WORDS})_)"
    pieces = re.findall(rf"(?:{joint}|[^\W_]|-)+", text, re.IGNORECASE)
    return [word for piece in pieces if (own := piece.strip("-_")[:200]) for word in _parted(own)]


def _parted(word: str) -> list[str]:
    """Without a remark or a job's number after it, and in two if it is a pair."""
    if trimmed := re.fullmatch(r"(.*?\d[a-z]?)(?:-[a-z]{2,}|-\d{5,})+", word, re.IGNORECASE):
        word = trimmed[1]
    parts = word.split("-")
    first, second = "-".join(parts[: len(parts) // 2]), "-".join(parts[len(parts) // 2 :])
    is_pair = shape(first) == shape(second) and first[:1].isalpha() and first[-1:].isdecimal()
    return [first, second] if is_pair else [word]
