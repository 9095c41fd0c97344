"""Settles what each node is called, from the names in the files and those in their paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evidence.inspection.sorting.machines import Found, count_machines
from evidence.inspection.sorting.path_names import PathNames, Slot, Word
from evidence.inspection.sorting.words import (
    is_a_label,
    is_no_server,
    is_stock,
    loosely,
    shape,
    short,
    sounds_like_a_machine,
)

_NODE_NAME = re.compile(r"\w[\w.:-]{0,199}")
#: A cloud names a machine after its address, which says less than a folder does.
_AFTER_ADDRESS = re.compile(r"ip(?:-\d+){4}")


class Names:
    def __init__(self, files: Sequence[Found]) -> None:
        self._files = files
        self._spellings, self._addressed = _spellings(files)
        self._paths = PathNames(files, set(self._spellings.values()))
        self.lexer = self._paths.lexer
        self._words = {file: word for file in files if (word := self._paths.name_of(file))}
        #: The node that each hostname, and each name in a path, stands for.
        self._of_host: dict[str, str] = {}
        self._of_word: dict[str, str] = {}
        #: Hosts that are numbered like the nodes, and show only in another node's files.
        self.strangers: set[str] = set()
        #: Names that several machines answer to.
        self._common: set[str] = set()
        self._name_words()
        self._name_words_after_their_hosts()
        self._name_other_hosts()
        self._join_by_serials()
        self._loosely = {loosely(name): node for name, node in self._of_host.items()}
        self._loosely |= {loosely(name): node for name, node in self._of_word.items()}

    def by_path(self, file: Found) -> str | None:
        return self._of_word[self._words[file].name] if file in self._words else None

    def all_in_path(self, file: Found) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.find, self._paths.words_of(file)))))

    def host(self, printed: str) -> str:
        """In the one spelling that stands for it."""
        return self._spellings.get(printed.lower(), printed)

    def by_host(self, printed: str) -> str | None:
        return self._of_host.get(self.host(printed))

    def is_common(self, printed: str) -> bool:
        return self.host(printed) in self._common

    def find(self, name: str) -> str | None:
        return self.by_host(name) or self._loosely.get(loosely(short(name)))

    def _own_hosts(self, file: Found) -> list[str]:
        hosts = file.content.hosts if file.content.is_of_one_node else ()
        return [self._spellings[host.lower()] for host in hosts if host.lower() in self._spellings]

    def _name_words(self) -> None:
        """`GPU_1` is the host `gpu-01`, unless the two lie side by side."""
        hosts: dict[str, list[str]] = defaultdict(list)
        for host in dict.fromkeys(self._spellings.values()):
            hosts[loosely(host)].append(host)
        slots: dict[str, dict[Slot, set[str]]] = defaultdict(lambda: defaultdict(set))
        counts = Counter(word.name for word in self._words.values())
        for word in set(self._words.values()):
            slots[loosely(word.name)][word.slot].add(word.name.lower())
        spelt: dict[str, str] = {}
        for name, _ in counts.most_common():
            alike = hosts[loosely(name)]
            are_apart = len(alike) > 1 or any(len(own) > 1 for own in slots[loosely(name)].values())
            if are_apart:
                alike = [host for host in alike if host.lower() == name.lower()]
            key = name.lower() if are_apart else loosely(name)
            self._of_word[name] = alike[0] if alike else spelt.setdefault(key, name)
            self._of_host |= {host: host for host in alike}

    def _name_words_after_their_hosts(self) -> None:
        """A folder that is named after a serial or an address takes its files' hostname."""
        seen: dict[str, dict[Slot, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        sure = set(self._addressed)
        #: The nodes under whose names each host's different outputs lie.
        spread: dict[tuple[str, Slot], dict[frozenset[str], str]] = defaultdict(dict)
        for file, word in self._words.items():
            for host in self._own_hosts(file):
                seen[host][word.slot][self._of_word[word.name]] += 1
                spread[host, word.slot].setdefault(file.content.marks, word.name)
                if not file.content.may_be_a_container and not _AFTER_ADDRESS.fullmatch(host):
                    sure.add(host)
        self._common |= {host for (host, _), own in spread.items() if len({*own.values()}) > 2}
        named_in: dict[str, Counter[str]] = defaultdict(Counter)
        for host, slots in seen.items():
            for nodes in () if host in self._of_host or host in self._common else slots.values():
                (node, count), *others = nodes.most_common()
                if others and others[0][1] == count:
                    self._common.add(host)
                elif not is_no_server(host):
                    named_in[node][host] += count
        confirmed, renamed = set(self._of_host), {}
        for node, hosts in named_in.items():
            name = node
            for host in sorted(hosts, key=lambda host: (host not in sure, -hosts[host], host)):
                is_better = host in sure or is_a_label(node)
                if shape(host) == shape(name) and "#" in shape(name):
                    self.strangers |= {host} - self._addressed
                elif is_better and name == node and node not in confirmed:
                    name = renamed[node] = self._of_host[host] = host
                elif host not in self._addressed:
                    self._of_host[host] = name
        self._rename(renamed)

    def _name_other_hosts(self) -> None:
        """Those that no path speaks of."""
        self._of_host |= {host: host for host in self._addressed if host not in self._of_host}
        files: dict[str, list[Found]] = defaultdict(list)
        for file in (file for file in self._files if file not in self._words):
            # A log's last name is the one that its machine has now.
            for host in self._own_hosts(file)[-1:]:
                files[host].append(file)
        doubtful = []
        for host, own in files.items():
            if host in self._of_host or host in self._common or is_no_server(host):
                continue
            if count_machines(file.content for file in own) > min(len(files), 2):
                self._common.add(host)
            elif all(file.content.may_be_a_container for file in own):
                doubtful.append(host)
            else:
                self._of_host[host] = host
        jobs = (test.job for file in self._files for test in file.content.tests)
        doubtful += (self.host(host) for job in jobs for host in job if not is_stock(host))
        series = set(map(shape, {*self._of_host.values(), *self._of_word.values()}))
        for host in doubtful:
            if host not in self._common and (not series or shape(host) in series):
                self._of_host.setdefault(host, host)
        self.strangers -= self._of_host.keys()

    def _join_by_serials(self) -> None:
        """One test's files may be named after serials, and another's after hosts."""
        holders: dict[str, set[str]] = defaultdict(set)
        slots: dict[str, set[Slot]] = defaultdict(set)
        for node, serials, word in self._claims():
            for serial in serials:
                holders[serial].add(node)
            if word:
                slots[node].add(word.slot)
                holders[word.name.lower()].add(node)
        partners: dict[str, set[str]] = defaultdict(set)
        for nodes in holders.values():
            for node in nodes if len(nodes) == 2 else ():
                partners[node] |= nodes - {node}
        hosts, renamed = set(self._spellings.values()), {}
        for node, (other, *more) in partners.items():
            if more or partners[other] != {node} or shape(node) == shape(other):
                continue
            if slots[node].isdisjoint(slots[other]) and not {node, other} <= self._addressed:
                renamed[node] = max(
                    (node, other),
                    key=lambda n: (n in self._addressed, n in hosts, sounds_like_a_machine(n), n),
                )
        self._rename(renamed)

    def _claims(self) -> Iterator[tuple[str, frozenset[str], Word | None]]:
        for file in self._files:
            if (node := self.by_path(file)) and file.content.is_of_one_node:
                yield node, file.content.all_serials, self._words[file]
            else:
                for host, serials in file.content.serials.items():
                    if host and (node := self.by_host(host)):
                        yield node, serials, None

    def _rename(self, renamed: dict[str, str]) -> None:
        for names in (self._of_word, self._of_host):
            names.update({name: renamed.get(node, node) for name, node in names.items()})


def _spellings(files: Sequence[Found]) -> tuple[dict[str, str], set[str]]:
    """One spelling for each hostname in lower case, and those by which machines were addressed."""
    printed: Counter[str] = Counter()
    addressed, with_domain = set(), set()
    for content in dict.fromkeys(file.content for file in files):
        for hosts in (content.hosts, *(test.job for test in content.tests)):
            printed.update(hosts)
            # Only a file that names both shows that `n1.east` and `n1.west` are two.
            domains = Counter(
                short(host) for host in {host.lower() for host in hosts} if "." in host
            )
            with_domain |= {name for name, count in domains.items() if count > 1}
        own = content.hosts if content.is_addressed else ()
        addressed |= {host for host in own if not is_no_server(host)}
    claimed = {host for file in files if file.recorded for host in file.recorded.hosts}
    printed.update(sorted(claimed))
    spellings: dict[str, str] = {}
    chosen: dict[str, str] = {}
    alike: dict[str, set[str]] = defaultdict(set)
    for host in addressed:
        alike[loosely(short(host))].add(short(host))
    for host, _ in printed.most_common():
        name = host if short(host).lower() in with_domain else short(host)
        # A shared file is matched to its nodes by the names in it, so those are kept.
        if host not in addressed and len(twins := alike[loosely(name)]) == 1:
            (name,) = twins
        is_a_name = host in claimed or not is_stock(host, is_addressed=host in addressed)
        if is_a_name and _NODE_NAME.fullmatch(name):
            spellings[host.lower()] = chosen.setdefault(name.lower(), name)
    return spellings, {spellings[host.lower()] for host in addressed if host.lower() in spellings}
