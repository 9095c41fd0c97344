"""An evaluation: the verdicts, and everything that they rest on."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from evidence.admission.admitted import Disposition
from evidence.documents.canonical import made_canonical
from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.judging.burn_in.results import BurnInResult
from evidence.judging.cluster_failures import ClusterFailure
from evidence.judging.diagnosis.results import Culprit, Search
from evidence.plan.schema import Plan
from evidence.units import unit_of

Shown = int | float | str | None


class State(StrEnum):
    VALID = "valid"
    INCOMPLETE = "incomplete"
    DIFFERENT_CONFIGURATION = "different_configuration"
    REHEARSAL = "rehearsal"
    PROFILED = "profiled"
    DIAGNOSIS = "diagnosis"
    BEFORE_AGREEMENT = "before_agreement"
    REPLACED = "replaced"
    VOIDED = "voided"
    SUPERSEDED = "superseded"


class Verdict(StrEnum):
    FAIL = "fail"
    INSUFFICIENT = "insufficient"
    WARN = "warn"
    PASS = "pass"
    #: Of a node or requirement that waits for a later tranche. Never the verdict of a trial.
    NOT_DELIVERED = "not_delivered"
    INFO = "info"

    @property
    def words(self) -> str:
        return _WORDS[self][1]

    @property
    def symbol(self) -> str:
        return _WORDS[self][0]

    @property
    def rank(self) -> int:
        """The worst has the lowest."""
        return _RANKS[self]

    @property
    def passes(self) -> bool:
        return self in (Verdict.PASS, Verdict.WARN)


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}
_WORDS = {
    Verdict.FAIL: ("✕", "Failed"),
    Verdict.INSUFFICIENT: ("?", "Insufficient evidence"),
    Verdict.WARN: ("!", "Passed with a warning"),
    Verdict.PASS: ("✓", "Passed"),
    Verdict.NOT_DELIVERED: ("○", "Not delivered yet"),
    Verdict.INFO: ("i", "Informational"),
}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """With nothing judged, nothing is proved."""
    judged = set(verdicts) - {Verdict.INFO}
    return next((verdict for verdict in Verdict if verdict in judged), Verdict.INSUFFICIENT)


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class Located(_Result):
    """Points at a line of a raw file."""

    run: str | None = None
    #: The file's path under RUNS, and within its run.
    artifact: str | None = None
    file: str | None = None
    member: str | None = None
    line: int | None = None
    #: How far into the run the reading lies.
    seconds: float | None = None

    @property
    def path(self) -> str:
        """Within its run, through the archive that it lies in."""
        return "/".join(filter(None, (self.file, self.member)))


class Row(Located):
    """One judged value."""

    stage: str
    #: The subject in words.
    subject: str
    node: str | None = None
    gpu: str | None = None
    src: str | None = None
    dst: str | None = None
    #: Those in `by`, and those that name the part, such as its `device` and `port`.
    labels: dict[str, str] = {}
    #: What is held against the bound: a percentage under `relative_to` and for a spread.
    value: Shown
    unit: str | None = None
    kind: Literal["value", "spread", "across"] = "value"
    #: What a percentage is of, with its unit: the reference, or the highest value of a spread.
    reference: tuple[Shown, str | None] | None = None
    #: How a derived value came about.
    detail: str = ""
    #: For a count of events, the UUIDs of the cards that they happened on.
    event_cards: tuple[str, ...] = ()
    #: None where there is no bound to hold it against.
    within: bool | None = None
    #: It is within its bounds, but breaks `warn`, or its tool warned.
    warned: bool = False
    #: The nodes that answer for it, and every run that it was derived from.
    nodes: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()


class StatedDoubt(Located):
    """A doubt as people are told it: what is wrong, and what would settle it."""

    reason: Reason
    message: str
    stage: str
    nodes: tuple[str, ...] = ()


class RequirementResult(_Result):
    id: str
    title: str
    verdict: Verdict
    actual: Shown
    unit: str | None
    #: The value that `actual` is, or for a median the one nearest to it.
    actual_row: Row | None
    reasons: tuple[Reason, ...]
    failed: tuple[Row, ...]
    warned: tuple[Row, ...] = ()
    missing: tuple[StatedDoubt, ...]
    values: tuple[Row, ...]
    warnings: tuple[str, ...]
    #: Each node's verdict on this requirement.
    nodes: dict[str, Verdict]
    #: Where `values` leaves some out: each node's worst value within the bounds, with its unit.
    worst_passing: dict[str, tuple[Shown, str | None]] = {}
    #: The same for an informational requirement: each node's middle value.
    typical: dict[str, tuple[Shown, str | None]] = {}
    #: How many values an abridged evaluation leaves out. None of them broke a bound or warned.
    unlisted: int = 0
    #: What those were percentages of, under `relative_to: peers`. Exact, and in base units.
    peer_medians: dict[str, str] = {}

    @property
    def unmet_on(self) -> list[str]:
        """The nodes that have this requirement's own verdict."""
        return [node for node, verdict in self.nodes.items() if verdict is self.verdict]

    @property
    def unproved_on(self) -> list[str]:
        """The nodes on which it failed or lacks evidence."""
        unproved = (Verdict.FAIL, Verdict.INSUFFICIENT)
        return [node for node, verdict in self.nodes.items() if verdict in unproved]

    @property
    def extremes(self) -> tuple[Row, ...]:
        """The lowest and highest value of an informational requirement, if they differ."""
        if self.verdict is not Verdict.INFO or self.actual_row is None:
            return ()
        kind, dimension = self.actual_row.kind, unit_of(self.unit).dimension
        amounts = {
            row.value * unit_of(row.unit).factor: row
            for row in reversed(self.values)
            if row.kind == kind
            and isinstance(row.value, int | float)
            and unit_of(row.unit).dimension == dimension
        }
        return (amounts[min(amounts)], amounts[max(amounts)]) if len(amounts) > 1 else ()


class FileResult(_Result):
    path: str
    formats: tuple[str, ...]
    metrics: dict[str, int]
    warnings: tuple[str, ...]
    error: str | None
    members: tuple[str, ...]
    #: What became of it, and why. An evaluation of version 0.1.0 does not say.
    disposition: Disposition | None = None
    why: str = ""
    #: What keeps its figures from passing.
    doubts: tuple[str, ...] = ()


class Preview(_Result):
    """How a run that is not judged would have fared against one requirement."""

    requirement: str
    row: Row


class UncountedFault(Located):
    """A broken bound, or a failure that a tool reported, in evidence that does not count."""

    requirement: str
    title: str
    criterion: str
    message: str
    nodes: tuple[str, ...]
    runs: tuple[str, ...]
    #: Why it does not count.
    why: str
    #: Those of its nodes whose recorded repair took it out.
    repaired: tuple[str, ...] = ()
    #: Of several nodes together, the nodes or links that a search has laid it to.
    culprits: tuple[str, ...] = ()


class RunIfAdmitted(_Result):
    """How a run from before the agreement would stand."""

    state: State
    why: str
    notes: tuple[str, ...]
    #: The nodes whose earlier runs must be admitted with it.
    nodes: tuple[str, ...]
    #: Otherwise nobody is prompted to admit it, though admitting its stage still takes it in.
    could_count: bool = True


class VerdictIfAdmitted(_Result):
    verdict: Verdict
    sentence: str


class RunResult(_Result):
    id: str
    stage: str
    nodes: tuple[str, ...]
    counted: bool
    state: State
    why: str
    notes: tuple[str, ...]
    files: tuple[FileResult, ...]
    #: The UUIDs of the cards that it could see, by node.
    cards: dict[str, tuple[str, ...]]
    preview: tuple[Preview, ...]
    #: The frozen keys for which it used a permitted substitute.
    substitutions: dict[str, str] = {}
    #: The nodes that were repaired since, and those that have changed since, with how.
    repaired: tuple[str, ...] = ()
    lapsed: dict[str, str] = {}
    #: What other runs and the record show against it.
    doubts: tuple[Doubt, ...] = ()
    has_rerun_left: bool = False
    #: It began before the agreement, and both parties admitted it.
    admitted: bool = False
    if_admitted: RunIfAdmitted | None = None
    #: It was aborted or failed, and is valid only as a part of a burn-in.
    broke_off: bool = False
    #: How many files an abridged evaluation leaves out, by what became of them.
    unlisted_files: dict[Disposition, int] = {}


class Change(_Result):
    """A change in what was tested."""

    what: str
    before: str
    after: str
    words: str
    #: Both parties agreed that earlier passes still hold.
    equivalent: bool
    #: For each node, the first run that shows it.
    first_runs: dict[str, str]


class TrancheResult(_Result):
    """The verdict on one part of the order."""

    name: str
    #: Its place: 1 of 2.
    number: int
    of: int
    delivered: bool
    verdict: Verdict
    nodes: dict[str, Verdict]
    #: By stage, the requirements that wait for a later tranche.
    to_come: dict[str, tuple[str, ...]]
    #: Until it is delivered, those of its nodes of which runs have arrived already.
    tested: tuple[str, ...]
    #: Empty until it is delivered.
    requirements: tuple[RequirementResult, ...]

    @property
    def stages_to_come(self) -> list[tuple[str, tuple[str, ...]]]:
        """For templates, where `.items` would find a stage of that name first."""
        return list(self.to_come.items())

    @property
    def is_last(self) -> bool:
        return self.number == self.of

    @property
    def sentence(self) -> str:
        if self.delivered and self.to_come:
            return f"{self.own_sentence} Some tests belong to a later tranche."
        return self.own_sentence

    @property
    def own_sentence(self) -> str:
        if not self.delivered:
            failed = [node for node, own in self.nodes.items() if own is Verdict.FAIL]
            return f"Not delivered yet{f', but {name_some(failed, 3)} failed' if failed else ''}."
        asked = [one for one in self.requirements if one.verdict is not Verdict.NOT_DELIVERED]
        unjudged = [node for node, own in self.nodes.items() if not own.passes]
        if unjudged and all(one.verdict.passes or one.verdict is Verdict.INFO for one in asked):
            return f"No requirement could be judged on {_count(len(unjudged), 'server')}."
        return _sentence(asked)


class Evaluation(_Result):
    type: Literal["evaluation"] = "evaluation"
    version: Literal[1] = 1
    verdict: Verdict
    nodes: dict[str, Verdict]
    requirements: tuple[RequirementResult, ...]
    runs: tuple[RunResult, ...]
    changes: tuple[Change, ...] = ()
    #: The traits in which all the nodes that report them agree. Fit for a later plan's `tested`.
    configuration: dict[str, str] = {}
    warnings: tuple[str, ...]
    #: Where earlier runs were admitted, what every first page says of that.
    hindsight: str = ""
    #: How many runs from before the agreement could count if they were admitted.
    admissible_runs: int = 0
    #: With all of those, where they would fill a gap.
    if_admitted: VerdictIfAdmitted | None = None
    uncounted_faults: tuple[UncountedFault, ...] = ()
    #: How many there are, and on which nodes. A brief lists only the first.
    uncounted_summary: str = ""
    #: For the culprits of runs that span the cluster, in order of time. One may have no test yet.
    searches: tuple[Search, ...] = ()
    #: Where the order is delivered in tranches, the verdict on each.
    tranches: tuple[TrancheResult, ...] = ()
    #: Set where all of this is about one tranche only, as `of_tranche` gives it.
    tranche: TrancheResult | None = None
    #: Of a large order, it lists only some of the passing values and of the files read as usual.
    is_abridged: bool = False
    #: One for each stage with a `window`.
    burn_ins: tuple[BurnInResult, ...] = ()
    #: One for each of those in which interruptions made a figure of the whole cluster fail.
    cluster_failures: tuple[ClusterFailure, ...] = ()

    def of_tranche(self, name: str) -> "Evaluation":
        """What the decision on a delivered tranche rests on."""
        (tranche,) = (one for one in self.tranches if one.name == name and one.delivered)
        results = tranche.requirements
        nodes = {*tranche.nodes, *(node for one in results for node in one.nodes)}
        cited = {run for one in results for row in one.values for run in row.runs}
        faults = tuple(
            one for one in self.uncounted_faults if not one.nodes or nodes.intersection(one.nodes)
        )
        failed = {one.id for one in results if one.verdict is Verdict.FAIL}
        own = {
            "verdict": tranche.verdict,
            "nodes": tranche.nodes,
            "requirements": results,
            "runs": tuple(r for r in self.runs if r.id in cited or nodes.intersection(r.nodes)),
            "changes": tuple(one for one in self.changes if nodes.intersection(one.first_runs)),
            "burn_ins": tuple(one.of_nodes(tranche.nodes) for one in self.burn_ins),
            "cluster_failures": tuple(
                one for one in self.cluster_failures if failed.intersection(one.requirements)
            ),
            "if_admitted": None,
            "uncounted_faults": faults,
            "uncounted_summary": summary_of(faults),
            "searches": tuple(one for one in self.searches if one.concerns(nodes)),
            "tranches": (),
            "tranche": tranche.model_copy(update={"requirements": ()}),
        }
        return self.model_copy(update=own)

    @property
    def undelivered(self) -> list[str]:
        """The nodes of the tranches that are still to come."""
        return [node for one in self.tranches if not one.delivered for node in one.nodes]

    def as_json(self) -> dict[str, Any]:
        """What `rackproof check --json` prints."""
        return self.model_dump(mode="json")

    def canonical(self) -> str:
        """The text that is signed."""
        return made_canonical(self.model_dump_json())

    def in_brief(self) -> "Evaluation":
        """What a summary shows. Of a large fleet, the whole has a row for every card."""

        def cut(one: RequirementResult) -> RequirementResult:
            spreads = [row for row in one.values if row.kind == "spread"]
            widest = sorted(spreads, key=lambda row: float(row.value or 0))[-1:]
            lacks = tuple(lack.model_copy(update={"nodes": ()}) for lack in one.missing[:100])
            values = (*widest, *one.extremes)
            parts = {"values": values, "missing": lacks, "warnings": one.warnings[:5]}
            by_node: dict[str, Any] = {"nodes": {}, "worst_passing": {}, "typical": {}}
            rest: dict[str, Any] = {"failed": (), "warned": (), "peer_medians": {}}
            return one.model_copy(update=parts | by_node | rest)

        requirements = tuple(map(cut, self.requirements))
        tranches = tuple(
            one.model_copy(update={"requirements": tuple(map(cut, one.requirements))})
            for one in self.tranches
        )
        parts = {"runs": (), "changes": (), "warnings": self.warnings[:20], "tranches": tranches}
        cut_short = {"requirements": requirements, "uncounted_faults": self.uncounted_faults[:10]}
        burn_ins = tuple(one.model_copy(update={"nodes": ()}) for one in self.burn_ins)
        parts["searches"] = tuple(one.in_brief() for one in self.searches)
        return self.model_copy(update=parts | cut_short | {"burn_ins": burn_ins})

    def with_problems_only(self) -> "Evaluation":
        """The brief, with every failure, gap and uncounted fault, and the nodes that have them."""

        def cut(one: RequirementResult) -> RequirementResult:
            nodes = {node: own for node, own in one.nodes.items() if not own.passes}
            lists = dict.fromkeys(("values", "warned", "warnings"), ())
            tables: dict[str, Any] = {"worst_passing": {}, "typical": {}, "peer_medians": {}}
            return one.model_copy(update={**lists, **tables, "nodes": nodes})

        tranches = tuple(
            one.model_copy(update={"requirements": tuple(map(cut, one.requirements))})
            for one in self.tranches
        )
        parts = {"requirements": tuple(map(cut, self.requirements)), "tranches": tranches}
        return self.in_brief().model_copy(
            update=parts | {"uncounted_faults": self.uncounted_faults}
        )

    @property
    def searched(self) -> list[Search]:
        """The searches that have tests."""
        return [one for one in self.searches if one.test_count]

    @property
    def unrepaired(self) -> list[Culprit]:
        """The culprits that keep a stage from passing, each once."""
        return list({one.name: one for own in self.searches for one in own.unrepaired}.values())

    def search_for(self, requirement: str) -> Search | None:
        """The latest for a run that fails it or holds it up. One with tests comes first."""
        own = [one for one in self.searches if requirement in one.requirements]
        return max(reversed(own), key=lambda one: bool(one.test_count), default=None)

    def cluster_failure_in(self, stage: str) -> ClusterFailure | None:
        return next((one for one in self.cluster_failures if one.stage == stage), None)

    @property
    def substituted(self) -> list[RunResult]:
        return [run for run in self.runs if run.substitutions]

    @property
    def outages_left_out(self) -> str:
        """Where a burn-in's figures rest on agreed outages, what every first page says of that."""
        return " ".join(filter(None, (one.outages_in_words for one in self.burn_ins)))

    def metrics_read(self, plan: Plan) -> set[str]:
        """Those of which some value was judged."""
        judged = {one.id for one in self.requirements if one.actual_row}
        return {rule.metric for rule in plan.requirements if rule.id in judged}

    def having(self, *verdicts: Verdict) -> list[RequirementResult]:
        return [result for result in self.requirements if result.verdict in verdicts]

    @property
    def sentence(self) -> str:
        """The verdict for people: "2 of 48 requirements failed, and 1 lacks evidence."."""
        if tranche := self.tranche:
            words = tranche.model_copy(update={"requirements": self.requirements}).sentence
            return f"Tranche {tranche.number} of {tranche.of}: {words[0].lower()}{words[1:]}"
        if not (absent := len(self.undelivered)):
            return _sentence(self.requirements)
        verb = "is" if absent == 1 else "are"
        to_come = f"{absent:,} of {len(self.nodes):,} servers {verb} not delivered yet."
        if self.having(Verdict.FAIL, Verdict.INSUFFICIENT):
            return f"{_sentence(self.requirements)} {to_come}"
        return f"The order is not complete: {to_come}"


def _sentence(results: Sequence[RequirementResult]) -> str:
    verdicts: list[Verdict] = [one.verdict for one in results if one.verdict is not Verdict.INFO]
    total = len(verdicts)
    failed, lacking, warned = map(
        verdicts.count, (Verdict.FAIL, Verdict.INSUFFICIENT, Verdict.WARN)
    )
    of_all = f"of {_count(total, 'requirement')}"
    lack = "lacks evidence" if lacking == 1 else "lack evidence"
    if failed:
        return f"{failed} {of_all} failed" + (f", and {lacking} {lack}." if lacking else ".")
    if lacking:
        return f"{lacking} {of_all} {lack}."
    passed = f"All {total} requirements passed" if total > 1 else "The requirement passed"
    return passed + (f", {warned} with a warning." if warned else ".")


def _count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def summary_of(faults: Sequence[UncountedFault]) -> str:
    if not faults:
        return ""
    nodes = name_some(sorted({node for fault in faults for node in fault.culprits or fault.nodes}))
    return f"Evidence that does not count shows {_count(len(faults), 'fault')}, on {nodes}."
