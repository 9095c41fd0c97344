"""A large file on its way from a browser, in pieces that outlast a lost connection.

All of its state is in the storage, so any web process can take the next piece.
"""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils.crypto import salted_hmac

from acceptance.common import blobs, clock, storage
from acceptance.common.errors import DamagedInTransit
from acceptance.jobs import services as jobs

FOLDER = "transfers"
PIECE_BYTES = 8 * 2**20
#: A file that was joined must still be stored when its form comes, and strays are removed.
KEPT_FOR = timedelta(days=3)


@dataclass(frozen=True)
class Transfer:
    id: uuid.UUID
    size: int

    @classmethod
    def of(cls, person: uuid.UUID, fingerprint: str, size: int) -> "Transfer":
        """The same person who sends the same file takes up the same transfer."""
        secret = salted_hmac("a transfer", f"{person} {size} {fingerprint}", algorithm="sha256")
        return cls(uuid.UUID(bytes=secret.digest()[:16]), size)

    @property
    def count(self) -> int:
        return -(-self.size // PIECE_BYTES)

    def missing(self) -> list[int]:
        held = set(storage.names_in(f"{FOLDER}/{self.id}"))
        return [number for number in range(self.count) if self._name_of(number) not in held]

    def add(self, number: int, piece: "File[Any]") -> None:
        if number >= self.count or piece.size != min(PIECE_BYTES, self.size - number * PIECE_BYTES):
            raise DamagedInTransit("A piece of the file did not arrive whole. Send it again.")
        default_storage.save(self._name_of(number), piece)

    def ask_to_join(self) -> None:
        if not jobs.is_owed("join_transfer", self.id):
            jobs.enqueue("join_transfer", self.id)

    def _name_of(self, number: int) -> str:
        return f"{FOLDER}/{self.id}/{number:06}-of-{self.count}"


def joined(transfer_id: uuid.UUID) -> blobs.Blob | None:
    try:
        with default_storage.open(_result_of(transfer_id)) as file:
            return blobs.Blob(**json.load(file))
    except FileNotFoundError:
        return None


def join_transfer(transfer_id: uuid.UUID) -> None:
    """A job, since tens of gigabytes take longer than a request may."""
    names = [name for name in storage.names_in(f"{FOLDER}/{transfer_id}") if "-of-" in name]
    if not joined(transfer_id):
        if not names or not names[0].endswith(f"-of-{len(names)}"):
            return
        blob = blobs.store_chunks(_contents_of(names), most=len(names) * PIECE_BYTES)
        default_storage.save(_result_of(transfer_id), ContentFile(json.dumps(vars(blob)).encode()))
    for name in names:
        default_storage.delete(name)


def remove_abandoned() -> None:
    for name in list(storage.names_in(FOLDER)):
        if default_storage.get_modified_time(name) < clock.now() - KEPT_FOR:
            default_storage.delete(name)


def _contents_of(names: list[str]) -> Iterator[bytes]:
    for name in names:
        with default_storage.open(name) as piece:
            yield piece.read()


def _result_of(transfer_id: uuid.UUID) -> str:
    return f"{FOLDER}/{transfer_id}/joined"
