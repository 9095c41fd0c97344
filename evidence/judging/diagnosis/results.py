"""A search, as the evaluation holds it."""

from collections.abc import Set
from datetime import UTC, datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from evidence.hosts import name_some


class Outcome(StrEnum):
    GOOD = "good"
    SLOW = "slow"
    FAILED = "failed"
    HUNG = "hung"
    #: It has a figure, and nothing to hold that against.
    UNMATCHED = "unmatched"
    #: It was stopped, has not ended or cannot be relied on, so it says nothing about its nodes.
    NOT_RUN = "not_run"

    @property
    def is_bad(self) -> bool:
        return self in (Outcome.SLOW, Outcome.FAILED, Outcome.HUNG)

    @property
    def words(self) -> str:
        return _WORDS[self]

    @property
    def verb(self) -> str:
        """Of a bad one: "the run was slow"."""
        return "was slow" if self is Outcome.SLOW else self.value

    @property
    def tone(self) -> str:
        if self.is_bad:
            return "fail"
        return "pass" if self is Outcome.GOOD else "insufficient"


_WORDS = {
    Outcome.GOOD: "Good",
    Outcome.SLOW: "Slow",
    Outcome.FAILED: "Failed",
    Outcome.HUNG: "Hung",
    Outcome.UNMATCHED: "Nothing to compare with",
    Outcome.NOT_RUN: "No result",
}


class Kind(StrEnum):
    NODE = "node"
    UPLINK = "uplink"
    PATH = "path"


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class SearchTest(_Result):
    run: str
    nodes: tuple[str, ...]
    outcome: Outcome
    #: In the search's unit, and in per cent of what similar groups reached.
    figure: float | None = None
    percent: float | None = None
    #: Why it has that outcome, unless its figure says.
    why: str = ""
    #: Of a bad one, the names of the culprits that account for it.
    explained_by: tuple[str, ...] = ()


class Culprit(_Result):
    kind: Kind
    #: "gpu-07", "the uplink of rack B", "the path between rack A and rack B".
    name: str
    #: The node, the nodes behind the uplink, or those at both ends of the path.
    nodes: tuple[str, ...]
    #: What shows it, and the runs that do.
    reason: str
    runs: tuple[str, ...]
    #: Those of its nodes for which a repair is on record since.
    repaired: tuple[str, ...] = ()
    #: While it keeps its stage from passing, a node on which its repair can be recorded.
    repair_on: str = ""


class Search(_Result):
    stage: str
    #: The run of the whole stage that came before its tests. None if there was none.
    origin: SearchTest | None
    #: Further tests would join it: no repair or other bad run has come since.
    is_open: bool
    #: Those that that run fails or leaves without evidence, or that a culprit holds up.
    requirements: tuple[str, ...]
    #: The requirement whose figure the tests are compared by.
    measure: str | None
    unit: str | None
    culprits: tuple[Culprit, ...]
    #: The nodes that are no culprit, and that no test has shown to be good.
    uncleared: tuple[str, ...]
    sentence: str
    #: Its first test's run, by which it is known. Empty while it has no test.
    id: str
    started: datetime | None = None
    test_count: int
    #: In order of time. A brief leaves them out.
    tests: tuple[SearchTest, ...]

    @property
    def went_badly(self) -> bool:
        return self.origin is not None and self.origin.outcome.is_bad

    @property
    def unrepaired(self) -> list[Culprit]:
        return [one for one in self.culprits if one.repair_on]

    @property
    def is_current(self) -> bool:
        """It bears on the verdict as that stands."""
        return self.is_open or bool(self.requirements or self.unrepaired)

    @property
    def repairs_in_words(self) -> str:
        """Empty unless it has named a culprit."""
        words = []
        if repaired := [one.name for one in self.culprits if one.repaired]:
            words.append(f"A later repair of {name_some(repaired)} is on record.")
        if waiting := [one.name for one in self.unrepaired]:
            words.append(
                f"The stage cannot pass until a repair of {name_some(waiting)} is recorded."
            )
        return " ".join(words)

    @property
    def in_words(self) -> str:
        """For a list of several searches, whose conclusions were each true at their time."""
        when = f", from {self.started.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if self.started else ""
        return f"Stage {self.stage}{when}: {self.sentence} {self.repairs_in_words}".rstrip()

    def clears(self, node: str) -> bool:
        """It did well, and the fault was found elsewhere."""
        is_named = any(node in one.nodes for one in self.culprits)
        return bool(self.culprits) and not is_named and node not in self.uncleared

    def concerns(self, nodes: Set[str]) -> bool:
        tests = (*self.tests, *filter(None, [self.origin]))
        return any(not nodes.isdisjoint(one.nodes) for one in tests)

    def in_brief(self) -> "Search":
        origin = self.origin and self.origin.model_copy(update={"nodes": ()})
        return self.model_copy(update={"tests": (), "origin": origin})

    def about(self, node: str) -> str:
        """Whether one of the stage's nodes is the culprit, in words."""
        own = next((one for one in self.culprits if node in one.nodes), None)
        if own and own.kind is Kind.NODE:
            return f"{node} is {'a' if len(self.culprits) > 1 else 'the'} culprit. {own.reason}"
        if own:
            return f"{node} is not the culprit itself. Its data go through {own.name}, which is."
        if node in self.uncleared:
            return f"The search has not shown whether {node} is at fault. {self.sentence}"
        if self.culprits:
            names = name_some([one.name for one in self.culprits])
            return f"{node} is not the culprit: it did well in the search, which points to {names}."
        return f"{node} did well in a test of the search. {self.sentence}"

    @property
    def bad_nodes(self) -> list[str]:
        return [one.name for one in self.culprits if one.kind is Kind.NODE]
