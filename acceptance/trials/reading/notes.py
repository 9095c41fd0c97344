"""Small notes on runs. A job that needs a little of every run then opens only the new ones."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.db.models import QuerySet
from pydantic import TypeAdapter

from acceptance.common.compression import compressed, decompressed
from acceptance.common.database import in_batches
from acceptance.trials.models import CachedNote
from acceptance.trials.reading.summaries import reading_keys
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.documents.canonical import sha256_text

Note = TypeVar("Note")
#: Given the names whose notes are not kept, it yields each with its note.
Maker = Callable[[list[str]], Iterable[tuple[str, Note]]]
_READ_AT_ONCE, _WRITTEN_AT_ONCE = 500, 100


def key_of(*made_from: object) -> str:
    """Give it only values whose `repr` says all about them, and no sets."""
    return sha256_text(repr((settings.VERSION, *made_from)))


def run_keys(snapshot: Snapshot) -> dict[str, str]:
    """By run, a key that changes whenever the run might be read differently."""
    return reading_keys(snapshot.plan_version, snapshot.manifests, snapshot.record)


class Notes(Generic[Note]):
    """One kind of note. A key names all that its note was made from, so none is ever stale."""

    def __init__(self, kind: str, shape: Any) -> None:
        self._kind = kind
        self._adapter: TypeAdapter[Note] = TypeAdapter(shape)

    def of(self, trial: uuid.UUID, keys: Mapping[str, str], make: Maker[Note]) -> dict[str, Note]:
        """`keys` are by name, and so is the answer, in the same order."""
        found = dict(self.each(trial, keys, make))
        return {name: found[name] for name in keys}

    def each(
        self, trial: uuid.UUID, keys: Mapping[str, str], make: Maker[Note]
    ) -> Iterator[tuple[str, Note]]:
        """The same one by one, in any order."""
        lacking = []
        for some in in_batches(keys.items(), _READ_AT_ONCE):
            rows = self._rows(trial).filter(key__in=[key for _, key in some])
            kept = dict(rows.values_list("key", "note"))
            for name, key in some:
                if key in kept:
                    yield name, self._adapter.validate_json(decompressed(kept[key]))
                else:
                    lacking.append(name)
        for made in in_batches(make(lacking) if lacking else (), _WRITTEN_AT_ONCE):
            self.keep(trial, {keys[name]: note for name, note in made})
            yield from made

    def keep(self, trial: uuid.UUID, notes: Mapping[str, Note]) -> None:
        """`notes` are by key."""
        rows = [
            CachedNote(trial_id=trial, kind=self._kind, key=key, note=self._packed(note))
            for key, note in notes.items()
        ]
        CachedNote.objects.bulk_create(rows, _WRITTEN_AT_ONCE, ignore_conflicts=True)

    def kept_keys(self, trial: uuid.UUID) -> set[str]:
        return set(self._rows(trial).values_list("key", flat=True))

    def forget_all_but(self, trial: uuid.UUID, keys: Iterable[str]) -> None:
        for some in in_batches(self.kept_keys(trial).difference(keys), _WRITTEN_AT_ONCE):
            self._rows(trial).filter(key__in=some).delete()

    def _rows(self, trial: uuid.UUID) -> QuerySet[CachedNote]:
        return CachedNote.objects.filter(trial=trial, kind=self._kind)

    def _packed(self, note: Note) -> bytes:
        return compressed(self._adapter.dump_json(note, exclude_defaults=True).decode())
