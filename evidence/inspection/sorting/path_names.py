"""Finds the nodes' names in a delivery's paths.

No word is a node for its looks alone. A *slot* is a place in the layout, such as the folders at the
top or the start of `*_dmesg_*.txt`, and holds nodes if its words divide the files as machines do.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from evidence.inspection import stages
from evidence.inspection.sorting.machines import Found, are_several_machines
from evidence.inspection.sorting.shortening import Held, without_repeats, without_tests
from evidence.inspection.sorting.words import (
    Lexer,
    is_a_model,
    loosely,
    shape,
    sounds_like_a_machine,
)

Slot = tuple[str, int]
_CARD = re.compile(r"(?:gpu|card|dev|device)[-_]?(\d|1[0-5])", re.IGNORECASE)


class Word(NamedTuple):
    name: str
    slot: Slot


class PathNames:
    def __init__(self, files: Sequence[Found], hosts: Collection[str]) -> None:
        """`hosts` are the names that the files themselves give."""
        self.lexer = Lexer(hosts)
        self._hosts = set(map(loosely, hosts))
        self._host_shapes = {shape(host) for host in hosts if re.search(r"[a-z].*#", shape(host))}
        self._words = self._words_of(files)
        for shortened in (without_repeats, without_tests):
            self._shorten(shortened)
        self._slots: dict[Slot, dict[str, list[Found]]] = defaultdict(lambda: defaultdict(list))
        self._formats: dict[str, set[str]] = defaultdict(set)
        outer: dict[Word, set[str]] = defaultdict(set)
        for file, words in self._words.items():
            for at, word in enumerate(words):
                own = self._slots[word.slot][word.name]
                if file.content.is_of_one_node:
                    own.append(file)
                    self._formats[loosely(word.name)].update(file.content.formats)
                outer[word].update(one.name for one in words[:at] if "#" in shape(one.name))
        self._repeated = {word.slot for word, names in outer.items() if len(names) > 1}
        self._nested = {word.slot for word, names in outer.items() if names}
        slots = [slot for slot in self._slots if self._may_hold_nodes(slot)]
        self._series = {shape(name) for slot in slots for name in self._in_series(slot)}
        self._accepted = {Word(name, slot) for slot in slots for name in self._nodes_in(slot)}
        known = {loosely(word.name) for word in self._accepted}
        self._accepted |= {
            Word(name, slot)
            for slot in slots
            for name in self._slots[slot]
            if loosely(name) in known
        }
        if not self._accepted and not hosts:
            self._accepted = self._numbered_folders(slots)
        self._drop_containers()

    def name_of(self, file: Found) -> Word | None:
        """The node that a file's path names."""
        words = [word for word in self._words[file] if word in self._accepted]
        if _is_between_two(file):
            return next(iter(words), None)
        return max(reversed(words), key=self._rank, default=None)

    def words_of(self, file: Found) -> list[str]:
        return [word.name for word in self._words[file]]

    def _rank(self, word: Word) -> tuple[bool, ...]:
        return (
            loosely(word.name) in self._hosts or shape(word.name) in self._host_shapes,
            shape(word.name) in self._series,
            sounds_like_a_machine(word.name),
            word.slot not in self._repeated,
        )

    def _words_of(self, files: Sequence[Found]) -> dict[Found, list[Word]]:
        """A name that several racks use is joined to its rack's."""
        found: dict[Found, list[tuple[Word, str]]] = {}
        places: dict[Word, set[str]] = defaultdict(set)
        shared: dict[tuple[Word, str], tuple[Word, str]] = {}
        for file in files:
            found[file], pattern, place = [], "", ""
            for segment in map(self.lexer.segment, file.segments):
                pattern, place = f"{pattern}/{segment.pattern}", segment.place or place
                for at, name in enumerate(segment.names):
                    placed = Word(name, (pattern, at)), place
                    found[file].append(shared.setdefault(placed, placed))
                    places[placed[0]].update([place.lower()] if place else ())
        ambiguous = {word.slot for word, own in places.items() if len(own) > 1}
        return {
            file: [
                word._replace(name=f"{place}-{word.name}")
                if place and word.slot in ambiguous
                else word
                for word, place in words
            ]
            for file, words in found.items()
        }

    def _shorten(self, shortened: Callable[[Held], dict[str, str]]) -> None:
        held: Held = defaultdict(set)
        for file, words in self._words.items():
            for word in words:
                held[word.name].add(file.content)
        shorter = {a: b for a, b in shortened(held).items() if loosely(a) not in self._hosts}
        for words in self._words.values() if shorter else ():
            words[:] = (Word(shorter[w.name], w.slot) if w.name in shorter else w for w in words)

    def _may_hold_nodes(self, slot: Slot) -> bool:
        names = {name: files for name, files in self._slots[slot].items() if files}
        if not names:
            return True
        if self._holds_cards(slot) or _most(map(is_a_model, names)):
            return False
        if _most(are_several_machines(files) for files in names.values()):
            return _most(loosely(name) in self._hosts for name in names) and len(names) > 1
        # Servers whose files are all copies of one must not become a single, healthy server.
        if _most(self._is_surely_a_node(name) for name in names):
            return True
        return 2 * len(_sharing_cards(names)) <= len(names)

    def _holds_cards(self, slot: Slot) -> bool:
        names = self._slots[slot]
        numbers = [card[1] for name in names if (card := _CARD.fullmatch(name))]
        if 2 * len(numbers) <= len(names) or not ("0" in numbers or slot in self._nested):
            return False
        if any(re.fullmatch(r"gpu[-_]?0\d+", name, re.IGNORECASE) for name in names):
            return False
        own = {name: files for name, files in names.items() if files}
        is_whole = _most(any(f.content.is_of_a_machine for f in fs) for fs in own.values())
        return not is_whole or 2 * len(_sharing_cards(own)) > len(own)

    def _is_surely_a_node(self, name: str) -> bool:
        return loosely(name) in self._hosts or sounds_like_a_machine(name)

    def _in_series(self, slot: Slot) -> Iterable[str]:
        """The names that are numbered like others beside them, and hold the same tests."""
        names = {name: files for name, files in self._slots[slot].items() if files}
        alike = self._with_a_shared_format(names)
        counts = Counter(map(shape, names))
        for name, files in names.items():
            if counts[shape(name)] < 2 or "#" not in shape(name):
                continue
            has_several_tests = len(self._formats[loosely(name)]) > 1
            is_plausible = has_several_tests or (
                not name.replace("-", "").isdecimal()
                and (re.search(r"\D0\d+$", name) or any(f.content.is_of_a_machine for f in files))
            )
            if self._is_surely_a_node(name) or (is_plausible and name in alike):
                yield name

    def _nodes_in(self, slot: Slot) -> Iterable[str]:
        names = {name: files for name, files in self._slots[slot].items() if files}
        alike, sharing = self._with_a_shared_format(names), _sharing_cards(names)
        series = set(self._in_series(slot))
        own_series = set(map(shape, series))
        for name, files in self._slots[slot].items():
            is_lettered = bool(re.search("[a-z]", shape(name)))
            is_of_a_series = shape(name) in own_series or (
                is_lettered and (shape(name) in self._series or shape(name) in self._host_shapes)
            )
            if loosely(name) in self._hosts or (is_of_a_series and (files or series)):
                yield name
            elif not files or not is_lettered or name in sharing or is_a_model(name):
                continue
            elif sounds_like_a_machine(name) and not self._series and not self._host_shapes:
                yield name
            elif name in alike or sounds_like_a_machine(name):
                is_whole = any(file.content.is_of_a_machine for file in files)
                has_own_cards = is_whole and any(file.content.serials for file in files)
                has_several_tests = len(self._formats[loosely(name)]) > 1
                is_numbered = "#" in shape(name)
                # A plain word beside a series, such as `spare`, must show a machine of its own.
                if (has_own_cards and (is_numbered or series)) or (
                    has_several_tests and (is_numbered or not series)
                ):
                    yield name

    def _numbered_folders(self, slots: Iterable[Slot]) -> set[Word]:
        """Where nothing else names a node, folders such as `n0` to `n2` that hold all the tests."""
        tests = {file for file in self._words if file.content.is_of_one_node}
        for slot in slots:
            names = {name: files for name, files in self._slots[slot].items() if files}
            inside = {f for files in names.values() for f in files}
            is_a_folder = all(slot[0].count("/") < len(file.segments) for file in inside)
            numbers = [int(end[1]) for name in names if (end := re.search(r"\D(\d+)$", name))]
            # Settings, as in `bs64` and `bs128`, go up in larger steps.
            is_counted = len(numbers) == len(names) > 1 and max(numbers) - min(numbers) < len(names)
            is_a_series = is_counted and len(set(map(shape, names))) == 1
            are_alike = names.keys() == self._with_a_shared_format(names)
            if is_a_folder and is_a_series and are_alike and inside == tests:
                return {Word(name, slot) for name in names}
        return set()

    def _with_a_shared_format(self, names: dict[str, list[Found]]) -> set[str]:
        own = {
            name: {id for f in files for id in f.content.formats} for name, files in names.items()
        }
        counts = Counter(id for formats in own.values() for id in formats)
        return {name for name, formats in own.items() if any(counts[id] > 1 for id in formats)}

    def _drop_containers(self) -> None:
        """A folder that holds several nodes is none itself."""
        holding: dict[Word, set[str]] = defaultdict(set)
        for file, words in self._words.items():
            if chosen := self.name_of(file):
                for word in words[: words.index(chosen)]:
                    if shape(word.name) != shape(chosen.name):
                        holding[word].add(loosely(chosen.name))
        self._accepted -= {word for word, names in holding.items() if len(names) > 1}


def _is_between_two(file: Found) -> bool:
    return [test.stage for test in file.content.tests] == [stages.NETWORK_SPEED]


def _most(answers: Iterable[bool]) -> bool:
    counts = Counter(answers)
    return counts[True] > counts[False]


def _sharing_cards(names: dict[str, list[Found]]) -> set[str]:
    """Those whose cards are in a file under another name too, that is no mere copy."""
    seen: dict[str, dict[str, set[frozenset[str]]]] = defaultdict(lambda: defaultdict(set))
    for name, files in names.items():
        for content in {file.content for file in files}:
            for serial in content.all_serials:
                seen[serial][name].add(content.marks)
    shared = (
        own
        for own in seen.values()
        if len(set().union(*own.values())) > max(map(len, own.values()))
    )
    return {name for own in shared for name in own}
