"""Serial numbers and kinds of part, as people and spreadsheets write them."""

import re
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache


class Kind(StrEnum):
    SERVER = "server"
    CARD = "card"
    DISK = "disk"
    #: No tool reports the serials of these.
    OTHER = "other"


_OTHER = re.compile(
    r"\b(rails?|cables?|cords?|psus?|power|nics?|hcas?|dpus?|adapt[eo]rs?|network|connectx|switch"
    r"|switches|nvswitch|baseboards?|motherboards?|dimms?|ddr|ram|cpus?|fans?|transceivers?|pdus?"
    r"|risers?|licen[cs]es?)\b"
)
_KINDS = re.compile(
    r"\b(?:(?P<server>(?:gpu )?(?:server|system|node|host|machine)s?(?! (?:gpu|card|disk|ssd))"
    r"|chassis|barebone|service tag|dgx|poweredge)"
    r"|(?P<disk>disks?|drives?|ssds?|hdds?|nvme)"
    r"|(?P<card>gpus?|cards?|accelerators?|sxm|oam|instinct))\b"
)
#: What a maker's firmware says where nobody has entered a serial.
_PLACEHOLDER = re.compile(
    r"\W*|0+|0?1234567890?|\[?n/?a\]?|none|null|unknown|tb[ad]|empty|\[?not .*|to be filled.*"
    r"|default string|(?:system|chassis) serial.*"
)
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d{1,20}e\+?|e\+)[0-3]\d")
_GROUPED = re.compile(r"\d{1,3}([,.'’])\d{3}(?:\1\d{3})+")


def words_of(text: str) -> str:
    """`GPU0_SerialNo.` is "gpu 0 serial no"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", text[:300])
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def kind_named(text: str) -> Kind | None:
    """The kind of part that a heading or a description speaks of, if it says."""
    # What follows "with" is inside the part.
    words = re.split(r" (?:with|w|incl|including) ", words_of(text))[0]
    if _OTHER.search(words):
        return Kind.OTHER
    found = _KINDS.search(words)
    return Kind(found.lastgroup) if found and found.lastgroup else None


@lru_cache(maxsize=2**16)
def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text.strip().casefold()))


@lru_cache(maxsize=2**16)
def serial_key(serial: str) -> str:
    """Equal for the spellings of one serial: in any case, and as a number without its zeros."""
    text = "".join(serial.split()).casefold()
    if _SCIENTIFIC.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        return str(number) if number.as_tuple().exponent == 0 else text
    text = re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text
    number_only = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", text)
    return number_only[1] if number_only else text


def rounded_range(serial: str) -> range | None:
    """The serials that a spreadsheet could have cut or rounded to this: 1.6523E+12."""
    key = serial_key(serial)
    if _SCIENTIFIC.fullmatch(key):
        number = Decimal(key.replace(",", "."))
    elif re.fullmatch(r"\d{5,20}0{5}", key):
        number = Decimal(key).normalize()
    else:
        return None
    step = 10 ** max(int(number.as_tuple().exponent), 0)
    return range(int(number) - step // 2, int(number) + step)
