"""Finds the node in a longer word, such as `gpu01` in `foo-gpu01-2`, by what the files hold."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from evidence.inspection.sorting.contents import Content

#: What the files hold whose paths have each word.
Held = dict[str, set[Content]]


def without_repeats(held: Held) -> dict[str, str]:
    """`gpu01-1` and `gpu01-2` are `gpu01`, if they show the same cards and `gpu02-1` others."""
    repeats: dict[str, list[str]] = defaultdict(list)
    for name in held:
        if repeat := re.fullmatch(r"([^\W\d_].*\d)-\d{1,3}", name):
            repeats[repeat[1]].append(name)
    cards = {stem: _common_cards(held[name] for name in names) for stem, names in repeats.items()}
    shown = [stem for stem, own in cards.items() if own]
    if len({cards[stem] for stem in shown}) < 2:
        return {}
    series = {re.sub(r"\d+", "#", stem) for stem in shown}
    stems = (stem for stem in repeats if re.sub(r"\d+", "#", stem) in series)
    return {name: stem for stem in stems for name in repeats[stem]}


def without_tests(held: Held) -> dict[str, str]:
    """`foo-gpu01` and `bar-gpu01` are `gpu01`, if they hold different tests or the same cards."""
    ending_in: dict[str, list[str]] = defaultdict(list)
    for name in held:
        for tail in _tails(name):
            ending_in[tail].append(name)
    shorter: dict[str, str] = {}
    for tail, names in sorted(ending_in.items(), key=lambda pair: len(pair[0])):
        formats = [id for name in names for id in {id for one in held[name] for id in one.formats}]
        are_different_tests = len(formats) == len(set(formats))
        if len(names) > 1 and (are_different_tests or _common_cards(held[name] for name in names)):
            shorter |= dict.fromkeys(names, tail)
    return shorter


def _common_cards(of_each_name: Iterable[set[Content]]) -> frozenset[str]:
    """Those that every name shows which shows any, if at least two do."""
    serials = (frozenset[str]().union(*(one.all_serials for one in own)) for own in of_each_name)
    shown = list(filter(None, serials))
    return shown[0].intersection(*shown) if len(shown) > 1 else frozenset()


def _tails(name: str) -> Iterator[str]:
    """The name, and what is left of it without each word in front of its first number."""
    while re.match(r"[^\W\d_].*\d", name):
        yield name
        head, *rest = re.split(r"[-_]", name, maxsplit=1)
        name = rest[0] if rest and head.isalpha() else ""
