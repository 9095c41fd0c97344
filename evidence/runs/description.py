"""`run.yaml`: what was run, where and when."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evidence.documents.model import AnySpelling, Document, Misplaced, Name, Version
from evidence.documents.moments import Time, parse_zone, require_zone
from evidence.hosts import expand_hosts
from evidence.plan.fields import LowerCase

Status = Literal["completed", "running", "failed", "aborted"]
Hosts = Annotated[tuple[str, ...], BeforeValidator(expand_hosts)]


def _known_zone(name: str) -> str:
    parse_zone(name)
    return name


def _cards(given: Any) -> Any:
    """Also takes CUDA_VISIBLE_DEVICES as it stands."""
    return given.replace(",", " ").split() if isinstance(given, str) else given


class RunDescription(Document):
    version: Version = 1
    id: Name
    stage: Name
    node: Name | None = None
    nodes: Hosts = ()
    started: Time
    ended: Time | None = None
    status: Annotated[Status, AnySpelling] = "completed"
    exit_code: Annotated[int, Field(ge=-(2**31), lt=2**32)] | None = None
    command: str = ""
    note: str = ""
    context: dict[Name, str] = {}
    gpus: Annotated[tuple[Name, ...], BeforeValidator(_cards)] = ()
    labels: dict[Annotated[Name, LowerCase], str] = {}
    timezone: Annotated[Name, AfterValidator(_known_zone)] | None = None
    #: In a portal, the schedule whose round it belongs to, if its stage is in several.
    schedule: Name | None = None
    replaces: Name | None = None
    fault: str = ""
    rehearsal: bool = False
    #: It ran under a profiler, which distorts it. Like a rehearsal, it is declared beforehand.
    profiled: bool = False
    #: It was made to find the culprit of a bad run. That too is declared beforehand.
    diagnosis: bool = False
    #: It was registered after it began, so it is a rehearsal only if the other party agrees.
    reported_afterwards: bool = False

    @cached_property
    def hosts(self) -> tuple[str, ...]:
        return self.nodes or expand_hosts(self.node)

    @cached_property
    def zone(self) -> tzinfo:
        """The zone of times that were printed without one."""
        zone = parse_zone(self.timezone) if self.timezone else require_zone(self.started).tzinfo
        assert zone is not None
        return zone

    @property
    def start(self) -> datetime:
        return self._zoned(self.started)

    @property
    def end(self) -> datetime | None:
        return self.ended and self._zoned(self.ended)

    @property
    def seconds(self) -> float | None:
        # Timestamps, because times in one zone subtract by the wall clock across a change of DST.
        return None if self.end is None else round(self.end.timestamp() - self.start.timestamp(), 6)

    def used(self, key: str) -> str | None:
        """Its value for a frozen key."""
        return self.context.get(key, self.command or None if key == "command" else None)

    def _zoned(self, time: datetime) -> datetime:
        return time if time.tzinfo else time.replace(tzinfo=self.zone)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.node) == bool(self.nodes):
            raise ValueError("give either `node` or `nodes`.")
        for key, derived in (("node", "hosts"), ("started", "zone")):
            try:
                getattr(self, derived)
            except ValueError as error:
                raise Misplaced(f"{key}: {error}", key) from None
        if self.seconds is None and self.status == "completed":
            raise ValueError("a completed run needs `ended`. Otherwise give its `status`.")
        if self.seconds is not None and self.seconds < 0:
            raise Misplaced("the run ends before it starts.", "ended")
        if len({card.lower() for card in self.gpus}) < len(self.gpus):
            raise Misplaced("`gpus` names a card twice.", "gpus")
        return self


def repeats_among(runs: Iterable[RunDescription]) -> int:
    """Runs that overlap in time are one repeat."""
    spans = {(r.start.timestamp(), r.seconds or 0) for r in runs}
    repeats, free_from = 0, float("-inf")
    for start, seconds in sorted(spans, key=sum):
        if start >= free_from:
            # Even an instant run takes its second, so copies of it are not repeats.
            repeats, free_from = repeats + 1, start + max(seconds, 1)
    return repeats
