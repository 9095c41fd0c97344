"""What an agent writes about its own part of a run: an opening, and a closing with every hash."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from evidence.documents.model import Name
from evidence.errors import InvalidDocument
from evidence.runs.folder import Run

OPENING, CLOSING, LAUNCH = "agent/opening.json", "agent/closing.json", "agent/launch.json"
#: Parts whose starts and ends differ by more than this did not run together.
MOST_SKEW_SECONDS = 120
_MOST_BYTES = 16 * 2**20
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Opening(BaseModel):
    """Keys that a later agent adds are passed over."""

    type: Literal["agent_opening"]
    version: Literal[1]
    agent: Name
    trial: str
    spool: Name
    number: Annotated[int, Field(ge=1, lt=2**31)]
    previous: Sha256 | None
    node: Name
    #: The nodes on which an agent records this run.
    parts: Annotated[list[Name], Field(min_length=1)]
    run: dict[str, Any]
    context_known_by: dict[str, str] = {}
    filter: dict[str, Any] = {}

    @property
    def folder(self) -> str:
        """In front of the part's paths in its run."""
        return f"{self.node}/" if len(self.parts) > 1 else ""


class Listed(BaseModel):
    sha256: Sha256
    size: Annotated[int, Field(ge=0)]


class Redacted(BaseModel):
    original_sha256: Sha256
    hits: dict[str, int] = {}


class Closing(BaseModel):
    type: Literal["agent_closing"]
    version: Literal[1]
    status: Literal["completed", "failed", "aborted"]
    ended: AwareDatetime
    exit_code: int | None
    problems: list[str]
    unread: dict[str, str] = {}
    redacted: dict[str, Redacted] = {}
    files: dict[str, Listed]


Written = TypeVar("Written", Opening, Closing)


def parse(kind: type[Written], content: str | bytes) -> Written:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise InvalidDocument(f"The agent's {kind.__name__.lower()}: {_first(error)}") from None


def _first(error: ValidationError) -> str:
    fault = error.errors()[0]
    return ": ".join(filter(None, (" › ".join(map(str, fault["loc"])), f"{fault['msg']}.")))


def joint_ending(parts: Sequence[tuple[Opening, Closing]]) -> dict[str, Any]:
    """How a run ended, from how all its parts did."""
    runs = [opening.run for opening, _ in parts]
    starts = [datetime.fromisoformat(run["started"]) for run in runs]
    ends = [closing.ended for _, closing in parts]
    codes = [closing.exit_code for _, closing in parts if closing.exit_code is not None]
    apart = (max(starts) - min(starts) + (max(ends) - min(ends))).total_seconds()
    faults = []
    if len(set(codes) - {0}) > 1:
        faults.append("Its nodes ended with different exit codes.")
    if apart > MOST_SKEW_SECONDS:
        faults.append(f"Its nodes' starts and ends lie {apart:.0f} s apart.")
    if any(run.get("context") != runs[0].get("context") for run in runs):
        faults.append("Its nodes differ in what the plan froze.")
    statuses = {closing.status for _, closing in parts} | ({"failed"} if faults else set())
    notes = [runs[0].get("note"), *(p for _, closing in parts for p in closing.problems), *faults]
    return {
        "status": next((one for one in ("aborted", "failed") if one in statuses), "completed"),
        "ended": max(ends).isoformat(timespec="milliseconds"),
        "exit_code": next((code for code in codes if code), 0 if codes else None),
        "note": " ".join(dict.fromkeys(filter(None, notes))),
    }


@dataclass(frozen=True)
class Link:
    node: str
    spool: str
    number: int
    previous: str | None
    digest: str
    #: What the agent declared before the run began.
    is_diagnosis: bool = False
    is_rehearsal: bool = False
    is_profiled: bool = False

    @classmethod
    def of(cls, opening: bytes) -> "Link":
        read = parse(Opening, opening)
        digest = hashlib.sha256(opening).hexdigest()
        declared = (read.run.get(key) is True for key in ("diagnosis", "rehearsal", "profiled"))
        return cls(read.node, read.spool, read.number, read.previous, digest, *declared)


def is_bookkeeping(path: str) -> bool:
    return any(_folder_of(path, name) is not None for name in (OPENING, CLOSING, LAUNCH))


def _folder_of(path: str, name: str) -> str | None:
    """The part's folder, if this is its file of that name."""
    folder = path.removesuffix(name)
    is_a_parts = folder == "" or (folder.endswith("/") and folder.count("/") == 1)
    return folder if path.endswith(name) and is_a_parts else None


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MOST_BYTES)


def links_of(run: Run) -> Iterator[Link]:
    for name, path in run.files.items():
        if _folder_of(name, OPENING) is not None:
            try:
                yield Link.of(_content(path))
            except (InvalidDocument, OSError):
                continue  # its number is then missing, and its hash is not the closing's


def breaks_in(links: Iterable[Link]) -> Iterator[tuple[Link, str]]:
    """Each run that does not follow on from the one before in its agent's numbering, and why."""
    chains: dict[str, dict[int, Link]] = defaultdict(dict)
    for link in links:
        chains[link.spool][link.number] = link
    for chain in chains.values():
        for previous, number in pairwise([0, *sorted(chain)]):
            link = chain[number]
            if number > previous + 1:
                yield link, not_here(link.node, previous + 1, number - 1)
            elif previous and chain[previous].digest != link.previous:
                which = f"run number {previous} of {link.node}"
                yield link, f"{which} is not the one that the agent recorded"


def not_here(node: str, first: int, last: int) -> str:
    which = f"number {first} is" if first == last else f"numbers {first} to {last} are"
    return f"the agent on {node} numbers its runs, and {which} not here"


def altered_files(
    run: Run, hashes: Collection[str], withheld: Collection[str]
) -> Iterator[tuple[str, str]]:
    """The files that an agent closed its part with, and that the run's `hashes` no longer have."""
    closings = {n: f for n in run.files if (f := _folder_of(n, CLOSING)) is not None}
    for name, folder in closings.items():
        try:
            listed = parse(Closing, _content(run.files[name])).files
        except (InvalidDocument, OSError) as error:
            yield name, str(error)
            continue
        for own, as_closed in listed.items():
            if as_closed.sha256 not in hashes and folder + own not in withheld:
                yield folder + own, "It was changed or removed after the agent closed the run."
