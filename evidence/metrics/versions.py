"""Dotted versions, compared part by part as numbers."""

import re
from itertools import zip_longest

_VERSION = re.compile(
    r"v?(?P<release>[0-9]{1,20}(?:(?:\.[0-9a-z_]{1,20})+|$))"
    r"(?:[-+~](?P<build>[0-9a-z._+~-]{1,100}))?(?: \(.*\))?"
)
#: NVIDIA's firmware is numbered in pairs of hexadecimal digits, as in 96.00.99.00.0D.
_HEXADECIMAL = re.compile(r"[0-9a-f]{2}(\.[0-9a-f]{2}){3,}")
_PRE_RELEASE = re.compile(r"(rc|alpha|beta|dev|pre)[0-9]*|[ab][0-9]+")


def _release_and_build(text: str) -> tuple[list[str], list[str]] | None:
    if not (found := _VERSION.fullmatch(text.strip().lower())):
        return None
    return found["release"].split("."), re.findall(r"[0-9a-z]+", found["build"] or "")


def is_version(text: str) -> bool:
    return _release_and_build(text) is not None


def is_release_of(version: str, series: str) -> bool:
    """550.54.14-1 is one of 550.54.14, of 550.54 and of 550. A plain decimal is no version."""
    own, wanted = _release_and_build(version), _release_and_build(series)
    if own is None or wanted is None or len(own[0]) < 3:
        return False
    parts = [[part.lstrip("0") for part in (*one[0], *one[1])] for one in (own, wanted)]
    return parts[0][: len(parts[1])] == parts[1]


def compare_versions(version: str, bound: str) -> int | None:
    """Below 0 if `version` is older than `bound`, and 0 if it is that one. None if unclear.

    What follows the bound's last part is not compared, unless it marks a pre-release.
    """
    own, wanted = _release_and_build(version), _release_and_build(bound)
    if own is None or wanted is None:
        return None
    is_hexadecimal = any(_HEXADECIMAL.fullmatch(".".join(one[0])) for one in (own, wanted))
    pairs = [*zip_longest(own[0], wanted[0], fillvalue="0")]
    if wanted[1] and not own[1]:
        pairs.append(("", wanted[1][0]))
    elif own[1] and not wanted[1] and _PRE_RELEASE.fullmatch(own[1][0]):
        pairs.append((own[1][0], ""))
    else:
        pairs += zip_longest(own[1][: len(wanted[1])], wanted[1], fillvalue="")
    for place, pair in enumerate(pairs):
        if pair[0] == pair[1]:
            continue
        one, other = (_rank(part, is_hexadecimal and place < len(own[0])) for part in pair)
        if one is None or other is None:
            # As in 4.18.0.el8 against 4.18.0.
            return 0 if place >= len(wanted[0]) and not wanted[1] else None
        if one != other:
            return -1 if one < other else 1
    return 0


def _rank(part: str, is_hexadecimal: bool) -> tuple[int, int, str, int] | None:
    """1rc2 comes before 1, and 1a between 1 and 2."""
    if is_hexadecimal and re.fullmatch(r"[0-9a-f]+", part):
        return int(part, 16), 0, "", 0
    if not (found := re.fullmatch(r"([0-9]*)(([a-z]*)([0-9]*))", part)):
        return None
    is_early = bool(_PRE_RELEASE.fullmatch(found[2]))
    if part and not found[1] and not is_early:
        return None
    return int(found[1] or 0), -1 if is_early else 0, found[3], int(found[4] or 0)
