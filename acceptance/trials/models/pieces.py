"""Long texts in shared pieces. One evaluation differs little from the last, and adds only that."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from django.db import models
from django.db.models.query_utils import DeferredAttribute

from acceptance.common.compression import zstd
from acceptance.common.database import in_batches
from acceptance.common.errors import Refused
from acceptance.trials.models.trials import Trial

#: A column holds a text up to this length itself.
LONGEST_WHOLE = 16_000
#: Otherwise it holds this, and then its pieces' ids. No JSON begins so.
_IN_PIECES = "pieces "
_USUAL_BYTES, _WINDOW = 2**15, 1024
_WEIGHTS = np.frombuffer(hashlib.shake_128(b"pieces").digest(512), "<u2")


class TextPiece(models.Model):
    """It never changes, and goes only with its trial."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64)
    #: Compressed.
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "digest"], name="one_text_piece")]

    def __str__(self) -> str:
        return self.digest


def keep_texts(trial_id: uuid.UUID, texts: Iterable[tuple[str, str]]) -> dict[str, list[int]]:
    """Returns the ids of each named text's pieces. It needs no lock."""
    rows, ids = TextPiece.objects.filter(trial=trial_id), dict[str, list[int]]()
    pieces = ((name, piece) for name, text in texts for piece in _cut(text.encode()))
    for batch in in_batches(pieces, 200):
        digests = [hashlib.sha256(piece).hexdigest() for _, piece in batch]
        kept = dict(rows.filter(digest__in=digests).values_list("digest", "id"))
        new = {
            one: piece for one, (_, piece) in zip(digests, batch, strict=True) if one not in kept
        }
        if new:
            fresh = [
                TextPiece(trial_id=trial_id, digest=digest, content=zstd.compress(new[digest]))
                for digest in sorted(new)
            ]
            TextPiece.objects.bulk_create(fresh, ignore_conflicts=True)
            kept |= rows.filter(digest__in=new).values_list("digest", "id")
        for digest, (name, _) in zip(digests, batch, strict=True):
            ids.setdefault(name, []).append(kept[digest])
    return ids


def read_texts(trial_id: uuid.UUID, ids: Mapping[str, Sequence[int]]) -> dict[str, str]:
    rows, found = TextPiece.objects.filter(trial=trial_id), dict[int, Any]()
    for some in in_batches({one for own in ids.values() for one in own}, 500):
        found |= rows.filter(id__in=some).values_list("id", "content")
    try:
        return {
            name: b"".join(zstd.decompress(found[one]) for one in own).decode()
            for name, own in ids.items()
        }
    except (KeyError, UnicodeDecodeError, zstd.ZstdError):
        raise Refused("A stored piece of the evaluation is missing or altered.") from None


def _cut(content: bytes, usual: int = _USUAL_BYTES) -> Iterator[bytes]:
    """Where the last bytes happen to add up, as rsync does. A change then moves no other cut."""
    cuts = [0]
    if len(content) > usual:
        sums = np.cumsum(_WEIGHTS[np.frombuffer(content, np.uint8)], dtype=np.uint16)
        places = np.flatnonzero((sums[_WINDOW:] - sums[:-_WINDOW]) % usual == 0) + _WINDOW
        for end in places.tolist():
            if end - cuts[-1] >= _WINDOW:
                cuts.append(end)
    for piece in (content[start:end] for start, end in pairwise([*cuts, len(content)])):
        # Chance leaves a few very long pieces, and a change most likely falls in one of those.
        is_long = len(piece) > 2 * _USUAL_BYTES and usual > _WINDOW
        yield from _cut(piece, usual // 2) if is_long else [piece]


def as_stored(trial_id: uuid.UUID, text: str) -> str:
    """What a `LongText` holds for it."""
    if len(text) <= LONGEST_WHOLE or text.startswith(_IN_PIECES):
        return text
    return _IN_PIECES + " ".join(map(str, keep_texts(trial_id, [("", text)])[""]))


class _Joined(DeferredAttribute):
    def __get__(self, row: Any, owner: Any = None) -> Any:
        text = super().__get__(row, owner)
        if row is not None and text.startswith(_IN_PIECES):
            ids = [int(one) for one in text.split()[1:]]
            text = vars(row)[self.field.attname] = read_texts(row.trial_id, {"": ids})[""]
        return text

    def __set__(self, row: Any, text: str) -> None:
        vars(row)[self.field.attname] = text


class LongText(models.TextField):  # type: ignore[type-arg]
    """JSON in a row of a trial. The attribute is the whole, and `values()` gives what is stored."""

    descriptor_class = _Joined

    def pre_save(self, model_instance: Any, add: bool) -> str:
        return as_stored(model_instance.trial_id, vars(model_instance)[self.attname])

    def deconstruct(self) -> Any:
        """Migrations and backups see the plain column."""
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.TextField", args, kwargs
