"""Which node each file belongs to: by the hosts and cards that it names, and then by its path."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evidence.errors import InvalidDocument
from evidence.hosts import expand_hosts, name_some
from evidence.inspection import stages
from evidence.inspection.delivery import NO_NODE, PlacedBy
from evidence.inspection.sorting.contents import Content, Test
from evidence.inspection.sorting.machines import Found, are_several_machines
from evidence.inspection.sorting.naming import Names
from evidence.inspection.sorting.words import is_stock, loosely, short, sounds_like_a_machine

_ONLY_SERVER = "server"


class Job(NamedTuple):
    """A test across several nodes."""

    stage: str
    nodes: tuple[str, ...]
    #: As its output names them. Empty if it does not.
    hosts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Place:
    #: Those of its outputs that ran on one node each.
    nodes: tuple[str, ...] = ()
    by: PlacedBy | None = None
    remark: str = ""
    #: The node that its path names, if it is not that node's.
    filed_under: str | None = None
    jobs: tuple[Job, ...] = ()
    #: Its node has the same in another file, so it goes into no run.
    is_spare: bool = False

    @property
    def all_nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.nodes, *(n for job in self.jobs for n in job.nodes)]))


def place_files(
    files: Sequence[Found], corrections: Mapping[str, str], delivery_name: str
) -> dict[Found, Place]:
    placing = _Placing(files)
    placing.correct(corrections)
    placing.follow_serials()
    placing.follow_neighbours(delivery_name)
    placing.correct(corrections)
    placing.add_jobs()
    return {file: placing.final(file) for file in files}


class _Placing:
    def __init__(self, files: Sequence[Found]) -> None:
        self._files, self._names = files, Names(files)
        self._places = {file: place for file in files if (place := self._by_names(file))}

    def _by_names(self, file: Found) -> Place | None:
        content, by_path = file.content, self._names.by_path(file)
        named = tuple(dict.fromkeys(filter(None, map(self._names.by_host, content.hosts))))
        if content.tests and all(test.job or test.stage == stages.FABRIC for test in content.tests):
            return None
        if by_path and content.is_of_one_node and any(map(self._names.is_common, content.hosts)):
            return Place((by_path,), PlacedBy.PATH)
        if by_path and len(named) == 1 and named[0] not in self._names.all_in_path(file):
            remark = f"It is filed under {by_path}, but names the host {named[0]}."
            return Place(named, PlacedBy.CONTENT, remark, by_path)
        if named:
            return Place(named, PlacedBy.CONTENT)
        hosts = [self._names.host(host) for host in content.hosts]
        if by_path and hosts and self._names.strangers.issuperset(hosts):
            remark = (
                f"It is filed under {by_path}, but names the host {name_some(hosts)}, "
                "of which the delivery has nothing else."
            )
            return Place(remark=remark, filed_under=by_path)
        if content.is_addressed and len(hosts) > 1:
            return Place(remark=f"It is of several hosts, {name_some(hosts)}, and none is a node.")
        return Place((by_path,), PlacedBy.PATH) if by_path else None

    def correct(self, corrections: Mapping[str, str]) -> None:
        by_path = {file.path: file for file in self._files} if corrections else {}
        known = {loosely(node): node for node in self._nodes()}
        owners = {
            serial: place.nodes[0]
            for file, place in (self._places.items() if corrections else ())
            if file.path not in corrections and len(place.nodes) == 1
            for serial in file.content.all_serials
        }
        for path, typed in corrections.items():
            if path not in by_path:
                raise InvalidDocument(f"{path}: the delivery has no such file.")
            if typed.strip().lower() == NO_NODE:
                place = Place(by=PlacedBy.PERSON, remark="A person said that it is no node's.")
            else:
                try:
                    names = expand_hosts(typed)
                except ValueError as error:
                    raise InvalidDocument(f"{path}: {error}") from None
                nodes = (known.get(loosely(n), known.get(loosely(short(n)), n)) for n in names)
                place = Place(tuple(nodes), PlacedBy.PERSON)
            shown = {owners.get(serial) for serial in by_path[path].content.all_serials}
            if len(shown) == 1 and (owner := shown.pop()) and owner not in place.nodes:
                remark = f"It shows the cards of {owner}, so it stays there despite a correction."
                place = Place((owner,), PlacedBy.CONTENT, remark)
            self._places[by_path[path]] = place

    def follow_serials(self) -> None:
        """A file is of the node in whose other files its cards are."""
        claims: dict[str, Counter[str]] = defaultdict(Counter)
        marks: dict[str, set[str]] = defaultdict(set)
        for content, node, host, is_named in set(self._claims()):
            marks[node] |= content.marks
            for serial in content.serials.get(host, ()):
                claims[serial][node] += 2 if is_named else 1
        owners = {serial: one for serial, nodes in claims.items() if (one := _clearly(nodes))}
        with_cards = set(owners.values())
        for file in self._files:
            place, serials = self._places.get(file), file.content.all_serials
            if place and place.filed_under and place.nodes:
                is_spare = file.content.marks <= marks[place.nodes[0]]
                self._places[file] = replace(place, is_spare=is_spare)
            if not serials or not file.content.is_of_one_node or not _is_open(place):
                continue
            counts = Counter(owners[serial] for serial in serials if serial in owners)
            owner, count = counts.most_common(1)[0] if counts else ("", 0)
            # A card or two may have been moved from one server to another.
            if 2 * count <= sum(serial in claims for serial in serials):
                continue
            is_copy = file.content.marks <= marks[owner]
            if not place:
                self._places[file] = Place((owner,), PlacedBy.CONTENT)
            elif (filed := place.nodes[0]) != owner and (is_copy or filed in with_cards):
                remark = f"It is filed under {filed}, but shows the cards of {owner}."
                self._places[file] = Place((owner,), PlacedBy.CONTENT, remark, filed, (), is_copy)

    def _claims(self) -> Iterator[tuple[Content, str, str | None, bool]]:
        """Each file's node, for each host under which it lists serials."""
        for file, place in self._places.items():
            is_named = place.by is not PlacedBy.PATH
            for host in () if place.filed_under else file.content.serials or [None]:
                node = place.nodes[0] if len(place.nodes) == 1 else self._names.by_host(host or "")
                if node:
                    yield file.content, node, host, is_named

    def follow_neighbours(self, delivery_name: str) -> None:
        """A folder that holds most of one node's files, and nothing of another, is that node's."""
        open_files = [file for file in self._files if file not in self._places and _is_own(file)]
        if not open_files:
            return
        inside: dict[str, list[Found]] = defaultdict(list)
        wanted = {group for file in open_files for group in _groups(file.path)}
        for file in filter(_is_own, self._files):
            for group in wanted.intersection(_groups(file.path)):
                inside[group].append(file)
        totals = Counter(node for place in self._places.values() for node in place.nodes)
        owners: dict[str, str | None] = {}
        for group, files in inside.items():
            placed = (self._places[file] for file in files if file in self._places)
            nodes = Counter(node for place in placed for node in place.nodes)
            if len(nodes) > 1 or self._are_several(files):
                owners[group] = None
            elif nodes:
                ((node, count),) = nodes.items()
                if 2 * count > totals[node] or group.endswith("."):
                    owners[group] = node
            elif not group and not totals and any(file.content.tests for file in files):
                owners[group] = self._only_servers_name(delivery_name)
        for file in open_files:
            nearest = next((group for group in _groups(file.path) if group in owners), None)
            if nearest is not None and (owner := owners[nearest]):
                self._places[file] = Place((owner,), PlacedBy.PATH)

    def _are_several(self, files: Sequence[Found]) -> bool:
        """Two kernel logs are of one machine only if their names differ in nothing but the test.

        Benchmarks may be named after their settings, but `fio (2).txt` may be another machine's.
        """
        names: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        untied: set[str] = set()
        for file in files:
            content = file.content
            segments = list(map(self._names.lexer.segment, file.segments))
            words = [one.copy_number for one in segments if one.copy_number]
            if content.is_of_a_machine and not content.is_benchmark:
                words += (name for one in segments for name in one.names)
            for format in content.formats:
                names[format].add(tuple(words))
            if file not in self._places and not content.serials:
                untied.update(content.formats)
        return any(len(names[format]) > 1 for format in untied) or are_several_machines(files)

    def _only_servers_name(self, delivery_name: str) -> str:
        words = self._names.lexer.segment(delivery_name).names
        return next(filter(sounds_like_a_machine, words), _ONLY_SERVER)

    def add_jobs(self) -> None:
        known = self._nodes()
        for file in self._files:
            place = self._places.get(file, Place())
            if place.by is PlacedBy.PERSON and len(place.nodes) < 2:
                continue
            found = (self._job(file, test, place, known) for test in file.content.tests)
            if jobs := tuple(dict.fromkeys(filter(None, found))):
                is_named = any(test.job for test in file.content.tests) or file.content.cabled
                by = place.by or (PlacedBy.CONTENT if is_named else PlacedBy.PATH)
                self._places[file] = replace(place, by=by, jobs=jobs)

    def _job(self, file: Found, test: Test, place: Place, known: set[str]) -> Job | None:
        claimed = file.recorded.hosts if file.recorded else ()
        nodes: Iterable[str | None] = ()
        if test.stage == stages.FABRIC:
            cabled = (self._names.find(end.partition(" ")[0]) for end in file.content.cabled)
            nodes = sorted(known.intersection(cabled))
            return Job(test.stage, tuple(nodes)) if nodes else None
        if place.by is PlacedBy.PERSON:
            nodes = place.nodes if file.content.is_benchmark else ()
        elif test.job and all(named := list(map(self._names.by_host, test.job))):
            nodes = named
        elif file.recorded and (ends := file.recorded.labels).keys() >= {"src", "dst"}:
            if test.stage == stages.NETWORK_SPEED:
                nodes = map(self._names.find, (ends["src"], ends["dst"]))
        elif len(claimed) > 1 and file.content.is_benchmark and (test.job or not place.nodes):
            nodes = map(self._names.find, claimed)
        elif test.job or (test.stage == stages.NETWORK_SPEED and len(file.content.tests) == 1):
            nodes = self._names.all_in_path(file)
        found = tuple(dict.fromkeys(filter(None, nodes)))
        if len(found) == 2 and test.stage in (stages.NETWORK_SPEED, "collective"):
            return Job(stages.NODE_PAIRS, found, test.job)
        return Job(stages.CLUSTER, tuple(sorted(found)), test.job) if len(found) > 1 else None

    def final(self, file: Found) -> Place:
        place = self._places.get(file, Place())
        if place.all_nodes or place.remark or not file.content.tests:
            return place
        jobs = (host for test in file.content.tests for host in test.job)
        hosts = list(dict.fromkeys(map(short, (*file.content.hosts, *jobs))))
        if not hosts:
            return Place(remark="Neither it nor its path names a node.")
        what = (
            "any machine or container may be called" if all(map(is_stock, hosts)) else "is no node"
        )
        return Place(
            remark=f"It names only {name_some(hosts)}, which {what}, and its path no node."
        )

    def _nodes(self) -> set[str]:
        return {node for place in self._places.values() for node in place.nodes}


def _is_open(place: Place | None) -> bool:
    return place is None or place.by is PlacedBy.PATH


def _is_own(file: Found) -> bool:
    """Whether it could be one node's."""
    return file.content.is_of_one_node or not file.content.tests


def _clearly(counts: Counter[str]) -> str | None:
    (first, most), *others = counts.most_common(2)
    return None if others and others[0][1] == most else first


def _groups(path: str) -> Iterator[str]:
    """The files that differ from it only in their ending, then each folder above it."""
    folder, _, name = path.rpartition("/")
    if stem := name.rpartition(".")[0]:
        yield f"{folder}/{stem}."
    while folder:
        yield f"{folder}/"
        folder = folder.rpartition("/")[0]
    yield ""
