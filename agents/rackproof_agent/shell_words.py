"""Splits a shell script into its simple commands, without running any of it."""

from __future__ import annotations

import os
import re

#: Stands in a word for what only running the script would tell.
UNKNOWN = "\0"
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-? *(['\"]?)(\w+)\1([^\n]*)\n(?:.*?\n)??\t*\2$", re.S | re.M)
_PIECE = re.compile(
    r"""(?P<space>[ \t]+|\\\n)|(?P<comment>(?<![^\s;&|(])\#[^\n]*)
    |(?P<arithmetic>\$?\(\((?:[^()]|\([^()]*\))*\)\))|(?P<nested>[$<>]\(|`)
    |(?P<variable>\$\{[^}]*\}|\$[\w@*#?!$]\w*)|(?P<redirection>&>>?|[<>]+[&|]?)
    |(?P<function>\(\))|(?P<array>=\([^)]*\))|(?P<end>;;|[;&|()\n])
    |'(?P<literal>[^']*)'|(?P<quote>")|\\?(?P<plain>.)""",
    re.S | re.X,
)
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!")


def simple_commands(script: str) -> list[list[str]]:
    """Each as its words, with those in `$(…)`. A call of the script's own function is left out."""
    splitter = _Splitter(_HERE_DOCUMENT.sub(r"\3", script))
    splitter.read_commands()
    return [words for words in splitter.commands if words[0] not in splitter.functions]


class _Splitter:
    def __init__(self, script: str) -> None:
        self._script, self._place = script, 0
        self.commands: list[list[str]] = []
        self.functions: set[str] = set()

    def read_commands(self, closer: str = "") -> None:
        words: list[str] = []
        word: str | None = None
        is_target, in_pattern, depth = False, False, 0
        while piece := _PIECE.match(self._script, self._place):
            self._place, kind, text = piece.end(), piece.lastgroup, piece[0]
            is_closer = text == closer and not depth and not in_pattern
            if not is_closer and kind not in ("space", "comment", "redirection", "function", "end"):
                word = (word or "") + self._text_of(piece)
                continue
            if word is not None and is_target:
                is_target = False
            elif word is not None and not (kind == "redirection" and word.isdecimal()):
                words += [word] if words or word not in _KEYWORDS else []
            word, is_target = None, is_target or kind == "redirection"
            if words[:1] == ["case"] and words[-1] == "in":
                words, in_pattern = [], True
            elif words == ["esac"]:
                words, in_pattern = [], False
            elif kind == "function" or (words[:1] == ["function"] and len(words) == 2):
                self.functions.update(words[-1:])
                words = []
            if is_closer:
                break
            if kind == "end" and in_pattern:
                words, in_pattern = [], text != ")"
            elif kind == "end":
                self.commands += [words] if words else []
                words, in_pattern = [], text == ";;"
                depth += {"(": 1, ")": -1}.get(text, 0)
        if word is not None and not is_target and (words or word not in (*_KEYWORDS, "esac")):
            words.append(word)
        self.commands += [words] if words else []

    def _text_of(self, piece: re.Match[str]) -> str:
        kind = piece.lastgroup or ""
        if kind == "quote":
            return self._read_quoted()
        if kind == "nested":
            self.read_commands("`" if piece[0] == "`" else ")")
        if kind == "variable":
            return os.environ.get(piece[0].strip("${}"), UNKNOWN)
        if kind == "array":
            return f"={UNKNOWN}"
        return piece[kind] if kind in ("literal", "plain") else UNKNOWN

    def _read_quoted(self) -> str:
        text = ""
        while self._place < len(self._script):
            start, first = self._place, self._script[self._place]
            piece = _PIECE.match(self._script, start)
            if piece and first in "$`\\" and piece.lastgroup != "space":
                self._place = piece.end()
                text += self._text_of(piece)
                continue
            self._place += 1
            if first == '"':
                break
            text += first
        return text
