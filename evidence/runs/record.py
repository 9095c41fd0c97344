"""`record.yaml`: what both parties decided."""

import builtins
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from evidence.documents.model import Document, Misplaced, Name, OneOrMore, Version, nearest
from evidence.documents.moments import ZonedTime
from evidence.documents.tree import schema_key
from evidence.hosts import name_some
from evidence.runs.description import Hosts, RunDescription

#: In a format correction: the file is to be kept but not read.
ATTACHMENT = "attachment"


class Entry(Document):
    kind: str
    #: The digest of the signed proposal behind it, where a portal wrote the record.
    proposal: str = ""


class Agreed(Entry):
    """The plan was agreed. Earlier runs are not judged."""

    at: ZonedTime
    #: The digest of the plan that was signed.
    plan: str = ""


class CarryOver(Entry):
    """Runs of these stages since an earlier agreement still count."""

    stages: Annotated[OneOrMore[Name], Field(min_length=1)]
    since: ZonedTime


class Added(Entry):
    """These nodes joined stages that were carried over. Their earlier runs there are not judged."""

    nodes: Hosts
    stages: Annotated[OneOrMore[Name], Field(min_length=1)]
    at: ZonedTime


class Delivered(Entry):
    """This tranche has come, so its nodes now owe their evidence."""

    tranche: Name


class Admitted(Entry):
    """The runs from before the agreement count: all those of a stage and its nodes."""

    #: Stands for its stage, its nodes, and the nodes that share an earlier run with them.
    run: Name | None = None
    stage: Name | None = None
    #: With `stage`, exactly these. By default, all.
    nodes: Hosts = ()
    #: Not these, which the plan gained afterwards.
    without: Hosts = ()
    why: str = ""
    at: ZonedTime | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.run) == bool(self.stage) or (self.run and self.nodes):
            raise ValueError("give either `run`, or `stage` and perhaps its `nodes`.")
        return self


class RunEntry(Entry):
    run: Name
    why: str = ""
    at: ZonedTime | None = None


class FaultConfirmed(RunEntry):
    """The fault that spoiled this run was real, so a rerun may replace it."""


class Void(RunEntry):
    """This run was botched."""


class RehearsalAgreed(RunEntry):
    """This run, though reported afterwards, was a rehearsal or a diagnosis."""


class Withheld(RunEntry):
    """A file of this run that one party may not read yet."""

    file: str
    sha256: str = ""


class DerivedSignal(RunEntry):
    """Another file of this run stands in for one that its owner cannot disclose."""

    file: str
    signal: str


class FormatCorrected(RunEntry):
    """A file of this run is to be read as this format."""

    file: str
    format: Name


class Refiled(RunEntry):
    """This run belongs to this stage and these nodes, whatever its description says."""

    stage: Name
    nodes: Hosts
    #: For a pair's run, in place of its labels of these names.
    src: Name | None = None
    dst: Name | None = None
    #: The requirements and conditions that it failed where it was filed until then.
    failed: OneOrMore[Name] = ()

    @property
    def ends(self) -> dict[str, str]:
        return {end: node for end, node in (("src", self.src), ("dst", self.dst)) if node}

    @property
    def place(self) -> str:
        return place_in_words(self.stage, self.nodes, self.ends)


def place_in_words(stage: str, nodes: Sequence[str], labels: Mapping[str, str]) -> str:
    words, src, dst = f"stage {stage} on {name_some(nodes)}", labels.get("src"), labels.get("dst")
    return f"{words}, from {src} to {dst}" if src and dst else words


class RepairedPart(Document):
    #: Such as "Card 5".
    part: Name
    serial_out: str = ""
    serial_in: str = ""

    def __str__(self) -> str:
        serials = (("out", self.serial_out), ("in", self.serial_in))
        moved = ", ".join(f"serial {serial} {way}" for way, serial in serials if serial)
        return f"{self.part}: {moved}" if moved else self.part


class Repair(Entry):
    node: Name
    at: ZonedTime
    stages: Annotated[OneOrMore[Name], Field(min_length=1)] = ("all",)
    what: str = ""
    parts: tuple[RepairedPart, ...] = ()
    #: The number under which the maker takes the parts back.
    rma: str = ""

    def covers(self, stage: str) -> bool:
        return "all" in self.stages or stage in self.stages


class Outage(Entry):
    """In every burn-in, the time for which these nodes were down between these two is left out."""

    #: By default, all.
    nodes: Hosts = ()
    start: ZonedTime = Field(alias="from")
    end: ZonedTime = Field(alias="to")
    why: Annotated[str, Field(min_length=1)]

    @model_validator(mode="after")
    def _lasts(self) -> Self:
        if self.end <= self.start:
            raise Misplaced("the outage must end after it begins.", "to")
        return self


class Equivalence(Entry):
    """On these nodes, results from before this change still hold."""

    nodes: Annotated[OneOrMore[Name], Field(min_length=1)]
    what: Name
    before: str
    after: str
    why: str = ""


class BaselineFor(Entry):
    """As a baseline, these runs stand for these nodes only."""

    nodes: Annotated[OneOrMore[Name], Field(min_length=1)]


class OneRound(Entry):
    """These runs are one round of a schedule. Their agents' other runs lie in other rounds."""

    schedule: Name
    number: int


class Approval(Entry):
    """The operator allows a disruptive stage from this time on."""

    stage: Name
    at: ZonedTime
    procedure: str = ""


class Attestation(Entry):
    """The answer to an attested requirement, whose title was `question`."""

    requirement: Name
    question: str
    answer: Name
    evidence: Annotated[str, Field(min_length=1)]
    #: A file that shows it.
    run: Name | None = None
    file: str | None = None


class Placement(Entry):
    """Where evaluation runs, with the figures and the shape of work that this rests on."""

    stage: Name
    choice: Literal["share", "pool", "window"]
    clean_median: Name
    shared_median: Name
    steps_per_night: int
    concurrency: int
    checkpoint: Name
    margin: str = ""
    suite_version: Name
    prompt_lengths: Name
    shape: dict[Name, Name]


_KINDS: dict[str, type[Entry]] = {
    "added": Added,
    "admitted": Admitted,
    "agreed": Agreed,
    "approval": Approval,
    "attestation": Attestation,
    "baseline_for": BaselineFor,
    "carry_over": CarryOver,
    "delivered": Delivered,
    "derived_signal": DerivedSignal,
    "equivalence": Equivalence,
    "fault_confirmed": FaultConfirmed,
    "format_corrected": FormatCorrected,
    "outage": Outage,
    "placement": Placement,
    "refiled": Refiled,
    "rehearsal_agreed": RehearsalAgreed,
    "repair": Repair,
    "round": OneRound,
    "void": Void,
    "withheld": Withheld,
}


def _entry(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    kind = next((schema_key(str(v)) for k, v in given.items() if schema_key(k) == "kind"), "")
    if kind not in _KINDS:
        raise Misplaced(f"unknown kind `{kind}`.{nearest(kind, _KINDS)}", "kind")
    return _KINDS[kind].model_validate(given)


Kind = TypeVar("Kind", bound=Entry)


class Record(Document):
    type: Literal["record"] = "record"
    version: Version = 1
    entries: tuple[Annotated[SerializeAsAny[Entry], BeforeValidator(_entry)], ...] = ()

    def all(self, kind: builtins.type[Kind]) -> list[Kind]:
        # Every run asks. A copy of the record with other entries must not take the answers along.
        entries, known = vars(self).get("_by_kind", (None, {}))
        if entries is not self.entries:
            known = {}
            vars(self)["_by_kind"] = self.entries, known
        if kind not in known:
            known[kind] = [entry for entry in self.entries if isinstance(entry, kind)]
        return list(known[kind])

    def runs(self, kind: builtins.type[RunEntry]) -> set[str]:
        return {entry.run for entry in self.all(kind)}

    def counts_from(self, stage: str) -> datetime | None:
        """The earliest start of a run of this stage that is judged without being admitted."""
        agreed = max((entry.at for entry in self.all(Agreed)), default=None)
        carried = [entry.since for entry in self.all(CarryOver) if stage in entry.stages]
        return agreed and min([agreed, *carried])

    def added_since(self, stage: str, start: datetime) -> set[str]:
        """The nodes that joined the stage after this time."""
        later = (one for one in self.all(Added) if stage in one.stages and start < one.at)
        return {node for entry in later for node in entry.nodes}

    def refilings_of(self, run: str) -> list[Refiled]:
        """The last one counts."""
        return [entry for entry in self.all(Refiled) if entry.run == run]

    def filed(self, run: RunDescription) -> RunDescription:
        """The run under the stage and nodes where it is judged."""
        if not (refilings := self.refilings_of(run.id)):
            return run
        last = refilings[-1]
        place = {"stage": last.stage, "node": None, "nodes": last.nodes}
        labels = {"labels": run.labels | last.ends}
        return RunDescription.model_validate(run.as_json() | place | labels)

    def format_of(self, run: str, file: str) -> str | None:
        """The latest correction of a file's format."""
        corrections = [e for e in self.all(FormatCorrected) if (e.run, e.file) == (run, file)]
        return corrections[-1].format if corrections else None
