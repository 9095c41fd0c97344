"""What the command line above an output says, for tools that do not name their own device."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from evidence.cards import named_card

# A variable or a pattern names no one thing.
_LITERAL = re.compile(r"[\w.:/@,+-]{1,200}")
_END = re.compile(r"[|;&)#]|\d?>")


@dataclass(frozen=True)
class Arguments:
    """Each option with its value, or with "" if it takes none, and the other words."""

    options: dict[str, str] = field(default_factory=dict)
    operands: tuple[str, ...] = ()

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def value(self, *names: str) -> str | None:
        return literal(next((self.options[name] for name in names if name in self.options), ""))


def arguments(command: str | None, tool: str, valued: Collection[str] = ()) -> Arguments:
    """What `tool`, a pattern, was given. Nothing unless the line runs it exactly once.

    `valued` are its options that take a value.
    """
    pieces = re.split(rf"(?<![\w.-])(?:{tool})(?=\s|$)", command or "")
    if len(pieces) != 2:
        return Arguments()
    words = (word.strip("'\"") for word in _END.split(pieces[1], maxsplit=1)[0].split())
    options: dict[str, str] = {}
    operands = []
    for word in words:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            operands.append(word)
        elif equals:
            options[name] = value
        elif word in valued:
            options[word] = next(words, "")
        elif word[:2] in valued:
            options[word[:2]] = word[2:]
        else:
            options[word] = ""
    return Arguments(options, tuple(operands))


def only_card(command: str | None) -> str | None:
    """The UUID of the one card that the command was shown."""
    shown = re.findall(r"\b(?:RACKPROOF_GPU|CUDA_VISIBLE_DEVICES)=(\S*)", command or "")
    card = named_card(shown[0]) if len(shown) == 1 and "," not in shown[0] else None
    return card.uuid if card and literal(shown[0]) else None


def literal(word: str) -> str | None:
    return word if _LITERAL.fullmatch(word) else None


def runs_alone(command: str, tool: str) -> bool:
    """Whether all the output under this line is the tool's own, unfiltered."""
    if not re.match(rf"(?:sudo (?:-\w+ )*)?(?:[\w.-]*+/)*+(?:{tool})(?: |$)", command):
        return False
    return not re.search(r"[|;]|&&| (?:-h|--help|-V|--version)\b", command)
