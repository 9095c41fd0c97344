"""What a file's first bytes show it to be."""

import re
from functools import lru_cache

import filetype

from evidence.errors import UnknownFormat, UnreadableOutput

#: As much of a file's start as `filetype` looks at.
START_BYTES = 8192

_UNOPENED_PACKINGS = {
    **{"7z": "7-Zip", "rar": "RAR", "lz4": "lz4", "lz": "lzip", "lzo": "lzop"},
    **{"Z": "compress", "cab": "Cabinet"},
}
# `filetype` knows none of these: OpenSSL, age, and OpenPGP as text and with a password or a key.
_ENCRYPTED = re.compile(
    rb"Salted__|age-encryption\.org/|-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED FILE)-----"
    rb"|[\x8c\xc3].[\x04-\x06][\x01-\x0d]|(?:[\x84\xc1].|[\x85\xc1]..)\x03.{8}[\x01\x10\x12]",
    re.DOTALL,
)
# Old workbooks come in this wrapper, and so do new ones that have a password.
_OFFICE_WRAPPER = b"\xd0\xcf\x11\xe0"
# Zeros are not counted: a crash or a rotation leaves a run of them in an ordinary log.
_CONTROLS = re.compile(r"[\x01-\x06\x0e-\x19\x1c-\x1f]")


@lru_cache(maxsize=2)  # unpacking and decoding ask about the same start
def type_of(start: bytes) -> str | None:
    """The usual extension of the file's type, such as `gz`; None for text."""
    extension: str | None = filetype.guess_extension(start) if start else None
    return extension


def require_text(start: bytes, decoded: str) -> None:
    """Raises UnreadableOutput for what may hide results, and UnknownFormat for other binaries."""
    if not start:
        raise UnknownFormat("The file is empty.")
    kind = type_of(start)
    if kind in _UNOPENED_PACKINGS:
        raise UnreadableOutput(
            f"It is packed with {_UNOPENED_PACKINGS[kind]}, which cannot be opened. "
            "Use zip, tar, gzip, bzip2, xz or zstd."
        )
    if kind in ("gz", "bz2", "xz", "zst"):
        raise UnreadableOutput("It is compressed more than twice over. Unpack it.")
    if _ENCRYPTED.match(start):
        raise UnreadableOutput("It is encrypted. Supply it decrypted.")
    if start.startswith(_OFFICE_WRAPPER) and kind not in ("doc", "ppt"):
        raise UnreadableOutput(
            "It is an old or encrypted Office file. Save a table as xlsx or CSV, with no password."
        )
    # Some signatures are only two letters, so a log that starts with "BMC" looks like a bitmap.
    sample = decoded[:START_BYTES]
    if kind in ("pdf", "doc", "ppt") or len(_CONTROLS.findall(sample)) > max(2, len(sample) // 50):
        what = f": its type is {kind.upper()}" if kind else ""
        raise UnknownFormat(f"The file is binary, not text{what}.")
