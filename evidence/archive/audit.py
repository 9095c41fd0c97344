"""An archive under examination, and what has been found of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from evidence.archive.layout import PAYLOAD, sha256_of
from evidence.errors import BrokenProof, InvalidDocument
from evidence.signoff.certificate import Count
from evidence.workers import ALONE, Workers

_LARGEST_DOCUMENT = 2**30


class Problem(BaseModel):
    #: checksums, seal, chain, signatures, plan, evidence, record, verdict, certificate, report,
    #: receipt or key
    check: str
    message: str


class Verification(BaseModel):
    type: Literal["verification"] = "verification"
    version: Literal[1] = 1
    intact: bool = False
    trial: str | None = None
    title: str | None = None
    #: The decision in words, and whether all of `parties` have signed it.
    decision: str | None = None
    signed: bool = False
    #: Only the customer, where it tried a self-service cloud alone.
    parties: list[str] = []
    #: As the certificate has them.
    order_number: str = ""
    contract_number: str = ""
    servers: Count | None = None
    #: Where the decision is about one tranche only: its `name`, `number`, `of` and `nodes`.
    tranche: dict[str, Any] | None = None
    #: What to know before paying: accepted servers that have failed since, servers that are
    #: outstanding, and decisions that replace one another.
    cautions: list[str] = []
    #: As it was signed, and as this version derives it from the raw files.
    verdict: str | None = None
    derived_verdict: str | None = None
    #: Where earlier runs were admitted: that the thresholds were agreed after them.
    hindsight: str = ""
    #: The two differ, in some requirement, because another version of Rackproof judged it.
    differs_by_version: bool = False
    #: The requirements on which this version derives a worse verdict than was signed.
    worse: list[str] = []
    #: A receipt or a known key ties it to something outside the archive.
    anchored: bool = False
    problems: list[Problem] = []
    proved: list[str] = []
    not_proved: list[str] = []
    notes: list[str] = []

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Audit:
    def __init__(self, files: dict[str, Path], workers: Workers = ALONE) -> None:
        self.files, self.workers = files, workers
        self.result = Verification()
        #: Of the files that have been hashed.
        self.hashes: dict[Path, str] = {}
        self._check = ""

    @contextmanager
    def checking(self, check: str, proves: str = "") -> Iterator[None]:
        """An altered document can be wrong in any way. That is a finding, and the rest goes on."""
        outer, self._check, before = self._check, check, len(self.result.problems)
        try:
            yield
        except (BrokenProof, InvalidDocument) as error:
            self.fault(str(error))
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            self.fault(
                f"A document that this check needs is missing or malformed ({error!r:.200})."
            )
        if proves and len(self.result.problems) == before:
            self.result.proved.append(proves)
        self._check = outer

    def fault(self, message: str) -> None:
        problem = Problem(check=self._check, message=message)
        if problem not in self.result.problems[-100:]:
            self.result.problems.append(problem)

    def payload(self, folder: str = "") -> Iterator[str]:
        start = PAYLOAD + folder
        return (name.removeprefix(PAYLOAD) for name in self.files if name.startswith(start))

    def forget(self, folder: str) -> None:
        """Once it is checked. Reading a large order needs the memory that its names take."""
        for name in list(self.payload(folder)):
            self.hashes.pop(self.files.pop(PAYLOAD + name), None)

    def path(self, name: str) -> Path:
        if PAYLOAD + name not in self.files:
            raise BrokenProof(f"{name} is missing.")
        return self.files[PAYLOAD + name]

    def sha256(self, name: str) -> str:
        path = self.path(name)
        return self.hashes.get(path) or self.hashes.setdefault(path, sha256_of(path))

    def hash_all(self) -> None:
        """Ahead of `sha256`, and side by side. Equal files then share one path, to save memory."""
        paths = list(dict.fromkeys(self.files.values()))
        first: dict[str, Path] = {}
        with self.workers.map("Checking the files", sha256_of, paths, lambda one: [one]) as hashes:
            same = {
                path: first.setdefault(own, path) for path, own in zip(paths, hashes, strict=True)
            }
        for name, path in self.files.items():
            self.files[name] = same[path]
        self.hashes = {path: own for own, path in first.items()}

    def expect(self, name: str, sha256: str, what: str) -> bool:
        """`what` completes "It is not …"."""
        if PAYLOAD + name not in self.files:
            self.fault(f"{name} is missing: {what}.")
        elif self.sha256(name) != sha256:
            self.fault(f"{name} is not {what}.")
        else:
            return True
        return False

    def content(self, name: str) -> bytes:
        if self.path(name).stat().st_size > _LARGEST_DOCUMENT:
            raise BrokenProof(f"{name} is too large to be what its name says.")
        return self.path(name).read_bytes()

    def document(self, name: str) -> Any:
        return json.loads(self.content(name))

    def lines(self, name: str) -> Iterator[str]:
        with self.path(name).open("rb") as file:
            while line := file.readline(_LARGEST_DOCUMENT):
                if text := line.removesuffix(b"\n").decode():
                    yield text
