"""Takes secrets out of text, and leaves measurements as they are."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rackproof_agent.messages import AgentError

MASK = b"[redacted]"
_KEY = rb"(?:secret|(?:api|access|private|secret)[_-]?key|(?<![a-z])token)"
_KEY_FLAG = rb"--[\w-]{0,30}(?:token|secret|api-key)[ \t]+"
_VALUE = rb"""(?P<secret>(?<=")[^"\r\n]{1,4096}|(?<=')[^'\r\n]{1,4096}|[^\s"'&]{1,4096})"""
# `per_token=12.5ms` and `eos_token: </s>` are no credentials.
_UNLIKE_A_RESULT = rb"(?![-+]?[\d.,]+(?:e[-+]?\d+)?[a-z/%]{0,8}(?![\w-]))(?=[\w+/.~$-]{8})"
_GIVEN = rb"""["']?[ \t]{0,3}[=:][ \t]{0,3}["']?"""
#: Each rule's name, words of which a text must hold one, and the expression.
_RULES = [
    (name, words.encode().split(), re.compile(expression, re.IGNORECASE))
    for name, words, expression in (
        ("password", "passw passph", rb"pass(?:word|wd|phrase)" + _GIVEN + _VALUE),
        ("password", "--passw", rb"--password[ \t]+[\"']?" + _VALUE),
        ("password", "ipmitool sshpass", rb"(?:ipmitool.{0,200} (?-i:-P)|sshpass -p) ?" + _VALUE),
        ("password", "://", rb"://[^\s/:@]{0,200}:(?P<secret>[^\s/@]{1,500})@"),
        ("key", "secret key token", _KEY + _GIVEN + _UNLIKE_A_RESULT + _VALUE),
        ("key", "secret key token", _KEY_FLAG + _UNLIKE_A_RESULT + _VALUE),
        ("token", "bearer basic", rb"(?:bearer|authorization: basic) (?P<secret>[\w+/.~=-]{12,})"),
        (
            "token",
            "rpt_ hf_ ghp_ gho_ ghs_ github_pat_ glpat- sk- xox nvapi- akia asia eyj",
            rb"(?<![\w-])(?P<secret>(?-i:(?:rpt_|gh[pos]_|github_pat_|glpat-|sk-|xox[abp]-|nvapi-)"
            rb"[\w-]{20,}|hf_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+))",
        ),
    )
]
_KEY_START = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----")
_KEY_LINE = re.compile(rb"[ \t>]*(?:[A-Za-z0-9+/=]*|(?:Proc-Type|DEK-Info|Version): .*)\s*")
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:TOKEN|SECRET|CREDENTIALS?|PASS|(?:API|ACCESS|PRIVATE|SECRET)_?KEY|JWT)(?:_|$)|PASSW",
    re.IGNORECASE,
)
#: Numbers, cards' names and the words that results hang on. A user's pattern cannot remove them.
_RESULT = re.compile(
    rb"GPU-[0-9a-f-]{36}|(?:\(?PCI:)?[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.\d)?\)?:?"
    rb"|(?<![\w.-])[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?:%|[a-z/]{1,7})?(?!\w|[.-]\w)"
    rb"|NVRM: |S?Xid |PCIe Bus Error: severity=\w+|fallen off the bus|amdgpu"
    rb"|\b(?:fail\w*|error\w*|faulty|wrong|warn\w*|skip\w*|pass(?:ed)?|ok|nan|inf)\b",
    re.IGNORECASE,
)


def is_a_secrets_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


class Filter:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.patterns = list(patterns)
        try:
            self.own = [re.compile(os.fsencode(pattern)) for pattern in patterns]
        except re.error as error:
            raise AgentError(f"The pattern {error.pattern!r} cannot be used: {error}.") from None
        values = (os.fsencode(v) for name, v in os.environ.items() if is_a_secrets_name(name))
        #: This environment's secrets, wherever they turn up.
        self.values = sorted(
            {v for v in values if len(v) >= 8 and v[:1] != b"/" and not _RESULT.fullmatch(v)},
            key=len,
            reverse=True,
        )

    def describe(self) -> dict[str, Any]:
        """A pattern may spell out the very secret, so only its hash leaves the node."""
        hashes = [hashlib.sha256(os.fsencode(pattern)).hexdigest() for pattern in self.patterns]
        return {"built_in": 1, "own_patterns_sha256": hashes}

    def text(self, text: str) -> str:
        return Pass(self).clean(os.fsencode(text)).decode(errors="replace")

    def variable(self, name: str, value: str) -> str:
        return MASK.decode() if _SECRET_NAME.search(name) else self.text(value)


class Pass:
    """One file's way through the filter. It takes whole lines."""

    def __init__(self, filter: Filter) -> None:
        self._filter = filter
        self._in_key = False
        self.hits: Counter[str] = Counter()

    def clean(self, block: bytes) -> bytes:
        if self._in_key or b"PRIVATE KEY" in block:
            block = b"".join(map(self._without_key, block.splitlines(keepends=True)))
        for value in self._filter.values:
            if count := block.count(value):
                self.hits["environment"] += count
                block = block.replace(value, MASK)
        lowered = block.lower()
        for name, words, expression in _RULES:
            if any(word in lowered for word in words):
                spans = [found.span("secret") for found in expression.finditer(block)]
                block = self._masked(block, spans, name)
        if self._filter.own:
            block = b"".join(map(self._without_own, block.splitlines(keepends=True)))
        return block

    def _without_key(self, line: bytes) -> bytes:
        if start := _KEY_START.search(line):
            end = line.find(b"-----END", start.end())
            self._in_key = end < 0
            stop = len(line.rstrip()) if self._in_key else end
            self.hits["private key"] += 1
            return line[: start.end()] + MASK + line[stop:]
        # Whatever else follows a key that never ends is output again.
        self._in_key = self._in_key and _KEY_LINE.fullmatch(line) is not None
        return MASK + line[len(line.rstrip()) :] if self._in_key else line

    def _without_own(self, line: bytes) -> bytes:
        for number, expression in enumerate(self._filter.own, 1):
            spans = [found.span() for found in expression.finditer(line.rstrip(b"\r\n"))]
            if spans:
                results = [found.span() for found in _RESULT.finditer(line)]
                free = [piece for span in spans for piece in _outside(span, results)]
                worded = [(a, b) for a, b in free if re.search(rb"[\w\x80-\xff]", line[a:b])]
                line = self._masked(line, [_trimmed(line, *s) for s in worded], f"pattern {number}")
        return line

    def _masked(self, text: bytes, spans: list[tuple[int, int]], name: str) -> bytes:
        pieces, done = [], 0
        for start, end in spans:
            if text[start:end] != MASK:
                pieces += [text[done:start], MASK]
                done = end
                self.hits[name] += 1
        return b"".join([*pieces, text[done:]])


def _outside(span: tuple[int, int], kept: list[tuple[int, int]]) -> list[tuple[int, int]]:
    (start, end), pieces = span, []
    for low, high in kept:
        if low < end and high > start:
            pieces.append((start, low))
            start = high
    return [(a, b) for a, b in (*pieces, (start, end)) if a < b]


def _trimmed(line: bytes, start: int, end: int) -> tuple[int, int]:
    """Spaces and delimiters stay, so that columns do."""
    piece, around = line[start:end], b" \t,;:=|"
    return end - len(piece.lstrip(around)), start + len(piece.rstrip(around))
