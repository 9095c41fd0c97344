"""Runs as the folders that `rackproof check` reads, a few at a time."""

import uuid
from collections.abc import Iterator

from acceptance.common.blobs import Blob
from acceptance.trials.models import Run
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot
from evidence.archive.layout import plain_yaml
from evidence.documents.tree import dump_tree

_AT_ONCE = 200


def runs_by_node(trial_id: uuid.UUID, snapshot: Snapshot) -> Iterator[FrozenRun]:
    """A node's runs share most of their files, which are deflated once if they follow closely."""
    nodes = dict(Run.objects.filter(trial=trial_id).values_list("name", "fields__node"))
    names = sorted(snapshot.manifests, key=lambda name: (str(nodes.get(name)), name))
    for start in range(0, len(names), _AT_ONCE):
        yield from snapshot.runs(set(names[start : start + _AT_ONCE]))


def files_of(folder: str, run: FrozenRun) -> Iterator[tuple[str, bytes | Blob]]:
    """Withheld files are left out."""
    described = plain_yaml(run.description) or dump_tree(run.description.as_json()).encode()
    yield f"{folder}run.yaml", described
    for path, sha256 in run.readable.items():
        yield folder + path, Blob(sha256, run.files[path]["size"])
