"""How each burn-in went, as an evaluation tells it. Only the requirements' verdicts decide."""

from collections.abc import Collection
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from evidence.doubts import Source
from evidence.hosts import name_some
from evidence.plan.wording import stage_title
from evidence.units import elapsed


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class Downtime(_Result):
    start: datetime
    end: datetime
    #: As far as the evidence shows.
    cause: str
    #: Both parties agreed to leave it out.
    is_left_out: bool = False
    #: The run that it followed or lay in, and the line there that shows its cause.
    run: str | None = None
    source: Source | None = None

    @property
    def seconds(self) -> int:
        return round((self.end - self.start).total_seconds())


class WindowResult(_Result):
    """Until it has passed, its figures are those of the part so far."""

    #: Empty for the cluster as a whole.
    node: str = ""
    opened: datetime
    ends: datetime
    reached: datetime
    availability_percent: float
    interruptions: int
    longest_stretch_seconds: int
    available_seconds: int
    left_out_seconds: int = 0
    #: In order of time. Of very many only the longest, and the number of the others.
    downtimes: tuple[Downtime, ...] = ()
    unlisted: int = 0
    #: In this stage alone. None if nothing is asked of it.
    verdict: str | None = None
    #: Its runs that count, and how many of them were aborted or failed.
    runs: int = 0
    broken_runs: int = 0

    @property
    def has_passed(self) -> bool:
        return self.reached >= self.ends

    @property
    def mtbf_seconds(self) -> int:
        return self.available_seconds // max(self.interruptions, 1)


class OutageResult(_Result):
    start: datetime
    end: datetime
    why: str
    #: Those that were down in it, and the time for which any of them was.
    nodes: tuple[str, ...]
    seconds: int


class BurnInResult(_Result):
    stage: str
    #: As the plan gives it.
    window: str
    #: Of the nodes that have begun. A brief has none.
    nodes: tuple[WindowResult, ...]
    not_begun: tuple[str, ...] = ()
    cluster: WindowResult | None = None
    outages: tuple[OutageResult, ...] = ()

    def of_nodes(self, names: Collection[str]) -> "BurnInResult":
        nodes = tuple(one for one in self.nodes if one.node in names)
        outages = (
            one.model_copy(update={"nodes": tuple(node for node in one.nodes if node in names)})
            for one in self.outages
        )
        own = {
            "nodes": nodes,
            "not_begun": tuple(node for node in self.not_begun if node in names),
            "cluster": self.cluster if len(nodes) == len(self.nodes) else None,
            "outages": tuple(one for one in outages if one.nodes),
        }
        return self.model_copy(update=own)

    @property
    def outages_in_words(self) -> str:
        if not (outages := [one for one in self.outages if one.nodes]):
            return ""
        nodes = sorted({node for one in outages for node in one.nodes})
        longest = elapsed(max(one.seconds for one in outages))
        what = f"an outage of {longest}"
        if len(outages) > 1:
            what = f"{len(outages)} outages of up to {longest}"
        return (
            f"The parties agreed to leave {what} out of stage “{stage_title(self.stage)}”, on "
            f"{name_some(nodes, 3)}. Their windows grew by up to as much, and errors still count."
        )
