"""Bytes to text, whichever program saved them."""

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def encoding_of(data: bytes) -> str:
    """What a byte-order mark says, else the first of UTF-8 and Windows-1252 that fits."""
    if data.isascii():
        return "utf_8"
    # An empty sample turns off the ranking by likeness to prose, which logs mislead.
    best = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return best.encoding if best else "utf_8"


def decode(data: bytes) -> str:
    """The text, without a byte-order mark."""
    return data.decode(encoding_of(data), "replace").removeprefix("\ufeff")
