"""Decides for which files a heading such as `=== node1 ===` names the node."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evidence.inspection.sorting.machines import Found
from evidence.inspection.sorting.naming import Names
from evidence.inspection.sorting.words import is_a_model, shape, short, sounds_like_a_machine

_PLURAL = re.compile(r"nodes|servers|hosts|machines", re.IGNORECASE)


def with_headings(files: Sequence[Found]) -> Sequence[Found]:
    """A heading is a guess, so it takes a file from its path's node only if it names peers."""
    if not any(file.content.by_headings for file in files):
        return files
    names = Names(files)

    def chosen(file: Found) -> Found:
        content = file.content.by_headings
        if not content:
            return file
        hosts = [short(host) for host in content.hosts]
        if node := names.by_path(file):
            are_peers = all(shape(host) == shape(node) for host in hosts)
            # Such a file may be called after a batch of servers, as in `wave1/dmesg.txt`.
            is_a_batch = (
                file.content.has_several_machines
                or bool(_PLURAL.search(node))
                or (not sounds_like_a_machine(node) and all(map(sounds_like_a_machine, hosts)))
            )
            is_believed = len(hosts) > 1 and (are_peers or is_a_batch)
        else:
            is_believed = all(
                names.lexer.segment(host).names and not is_a_model(host) for host in hosts
            )
        return replace(file, content=content) if is_believed else file

    return list(map(chosen, files))
