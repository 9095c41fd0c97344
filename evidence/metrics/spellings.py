"""Spellings of one thing are one thing."""

import re
from functools import lru_cache

from evidence.units import Quantity, quantity_or_none

STATUSES = ("pass", "fail", "warn", "skip")
_WORDS = {
    **dict.fromkeys(("yes", "active", "on", "enabled"), "true"),
    **dict.fromkeys(("no", "not active", "off", "disabled"), "false"),
    **dict.fromkeys(
        ("passed", "ok", "okay", "success", "successful", "succeeded", "nominal"), "pass"
    ),
    **dict.fromkeys(("failed", "faulty", "failure"), "fail"),
    "warning": "warn",
    **dict.fromkeys(("skipped", "not run"), "skip"),
}
#: Labels' values as different tools, or releases of one, print them.
_LABELS = {
    "gpu_memory": "memory",
    "blacklist": "denylist",
    "eud_test": "eud",
    "cpu_eud_test": "cpu_eud",
    "page_retirement/row_remap": "page_retirement_row_remap",
    "sm_performance": "sm_stress",
    "sm_perf": "sm_stress",
    "targeted_performance": "targeted_stress",
    "targeted_perf": "targeted_stress",
    "pulse": "pulse_test",
    **dict.fromkeys(("double", "float64"), "fp64"),
    **dict.fromkeys(("float", "single", "float32"), "fp32"),
    **dict.fromkeys(("half", "float16"), "fp16"),
    "bfloat16": "bf16",
    "mean": "avg",
    "average": "avg",
    "minimum": "min",
    "maximum": "max",
}
_LANES = re.compile(r"x ?(\d{1,2})|(\d{1,2}) ?x|(?:pcie )?gen ?(\d{1,2})", re.IGNORECASE)
#: nccl-tests trims each rank's share of a message to a multiple of 16 bytes.
_MOST_TRIMMED_BYTES, _MOST_TRIMMED_SHARE = 16 * 2**16, 0.01


def plain_word(value: object) -> str:
    """Text as it is compared: `Passed` and `OK` are `pass`, and `yes` is `true`."""
    text = " ".join(str(value).split()).casefold()
    return _WORDS.get(text, text)


def plain_number(text: str) -> Quantity | None:
    """A number with its unit. `x16` and `Gen5` are numbers too."""
    if lanes := _LANES.fullmatch(text.strip()):
        return Quantity(next(filter(None, lanes.groups())), None)
    return quantity_or_none(text)


@lru_cache(maxsize=2**15)
def _spelt(text: str) -> tuple[Quantity | None, str]:
    words = re.sub(r"[\s_-]+", "_", text.strip().casefold())
    # nccl-tests and fio take `8G` for 8 GiB.
    number = plain_number(re.sub(r"^(\d+) ?([KMGT])$", r"\1 \2iB", text.strip()))
    return number, _LABELS.get(words, plain_word(words))


def label_key(text: str) -> object:
    """Equal for the spellings of one label's value."""
    number, words = _spelt(text)
    if number is None:
        return words
    return number.amount, "" if number.dimension == "data" else number.dimension


def same_label(printed: str, wanted: str) -> bool:
    """`8589934592` is `8 GiB`, `99.0` is `99`, and `GPU Memory` is `memory`."""
    return label_key(printed) == label_key(wanted)


def is_trimmed_size(printed: str, wanted: str) -> bool:
    """Whether a message size is the wanted one, less what did not divide among the ranks."""
    size, asked = _spelt(printed)[0], _spelt(wanted)[0]
    if size is None or asked is None or {size.dimension, asked.dimension} - {"", "data"}:
        return False
    shortfall = asked.amount - size.amount
    return 0 < shortfall <= min(_MOST_TRIMMED_BYTES, asked.amount * _MOST_TRIMMED_SHARE)


def same_setting(first: str, second: str) -> bool:
    """`BF16` is `bf16`, and `1e-4` is `0.0001`. Versions such as `12.1` and `12.10` differ."""
    if all(re.fullmatch(r"\d+(\.\d+)+", text.strip()) for text in (first, second)):
        return same_version(first, second, exactly=True) or _same_fraction(first, second)
    return same_label(first, second)


def _same_fraction(first: str, second: str) -> bool:
    """No version starts with `0.0`, and none changes with a `.00`."""
    is_fraction = all(re.fullmatch(r"0\.0\d*|\d+\.0+", text.strip()) for text in (first, second))
    return is_fraction and same_label(first, second)


def same_version(first: str, second: str, *, exactly: bool = False) -> bool:
    """Tools spell one version as `535.104.05`, `535.104.5` and, unless `exactly`, `535`."""
    one, other = (re.findall(r"0*([0-9a-z]+)", text.lower()) for text in (first, second))
    if exactly:
        return one == other and (len(one) > 2 or first.strip() == second.strip())
    shared = min(len(one), len(other)) or 1
    return one[:shared] == other[:shared] or (shared == 1 and "".join(one) == "".join(other))
