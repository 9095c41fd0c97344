"""One node against each requirement: what it broke, and what it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from acceptance.fleet.nodes.runs import runs_for
from acceptance.fleet.nodes.shares import result_for
from acceptance.review.models import Finding
from acceptance.trials.matrix import MatrixRow, problems_first
from acceptance.trials.models import Trial
from acceptance.trials.node_verdicts import Basis
from acceptance.trials.verdicts.grids import stored_grid
from acceptance.trials.views.lines import quoted
from evidence.doubts import Reason
from evidence.faults.charts import chart
from evidence.faults.parts import Part
from evidence.faults.sentences import Fault, NodeFaults, Sentence
from evidence.judging.by_node import NodeResult, results_by_node
from evidence.judging.diagnosis.results import Search
from evidence.judging.evaluation import Evaluation, StatedDoubt, Verdict, worst
from evidence.plan.retelling import with_names
from evidence.plan.wording import stage_title
from evidence.runs.record import Repair
from evidence.views.distribution import Distribution
from evidence.views.pictures.drawing import Section
from evidence.views.pictures.gauge import in_words
from evidence.views.pictures.review import NodeReview, of_node
from evidence.views.study import Study

#: Beyond these, a fault has its sentences and links, but no chart or quoted line.
_MOST_ILLUSTRATED = 8
_ANSWERS = (Verdict.FAIL, Verdict.INSUFFICIENT, Verdict.WARN, Verdict.PASS)


@dataclass(frozen=True)
class Check:
    """One requirement on this node."""

    basis: Basis
    row: MatrixRow
    own: NodeResult


@dataclass(frozen=True)
class Problem:
    number: int
    check: Check
    fault: Fault
    #: Each with the raw lines that it quotes.
    sentences: list[tuple[Sentence, list[str]]]
    chart: Section | None
    #: With no chart of its own: the values of all nodes, each kind with its words.
    gauges: list[tuple[Distribution, str]]
    finding: Finding | None


@dataclass(frozen=True)
class Lack:
    trial: Trial
    doubt: StatedDoubt
    #: Those that it holds up.
    requirements: list[MatrixRow] = field(default_factory=list)

    @property
    def titles(self) -> list[str]:
        return [f"{row.requirement.id} {row.title}" for row in self.requirements]

    @property
    def message(self) -> str:
        """The engine's names every node that lacks the same."""
        doubt = self.doubt
        if doubt.reason is Reason.MISSING_RUN and len(doubt.nodes) > 1:
            return f"The stage “{stage_title(doubt.stage)}” still needs a valid run on this node."
        return with_names(doubt.message, self.trial.judged_plan)


class Examined:
    """Reads the node's own runs, and no others."""

    def __init__(self, bases: Sequence[Basis], node: str) -> None:
        self.node = node
        self.checks: list[Check] = []
        self.problems: list[Problem] = []
        self.repairs: list[Repair] = []
        self.results: list[tuple[Basis, Evaluation]] = []
        self.reviews: list[tuple[Basis, NodeReview]] = []
        #: Each with what it says of this node.
        self.searches: list[tuple[Trial, Search, str]] = []
        self._lacks: dict[str, Lack] = {}
        for basis in bases:
            self._examine(basis)
        self.checks.sort(key=lambda check: check.own.verdict.rank)
        self.problems.sort(key=lambda one: (one.check.own.verdict.rank, not one.fault.points_here))

    @property
    def verdict(self) -> Verdict | None:
        """None until something has judged the node."""
        if self.results and self.results[0][0].round is None:
            return self.results[0][1].nodes.get(self.node)
        return worst(one.own.verdict for one in self.checks) if self.checks else None

    @property
    def causes(self) -> list[str]:
        return list(dict.fromkeys(words for one in self.problems for words in one.fault.causes))

    @property
    def lacks(self) -> list[Lack]:
        """A repair comes before anything is repeated."""
        lacks = self._lacks.values()
        return sorted(lacks, key=lambda one: one.doubt.reason is not Reason.UNREPAIRED_CULPRIT)

    @property
    def failures(self) -> list[Problem]:
        return [one for one in self.problems if one.check.own.verdict is Verdict.FAIL]

    @property
    def parts(self) -> list[tuple[Part, list[tuple[Problem, Sentence]]]]:
        """Those that the failures point to, the one with most first."""
        found: dict[Part, list[tuple[Problem, Sentence]]] = {}
        for problem in self.failures:
            for part, sentence in problem.fault.parts.items():
                found.setdefault(part, []).append((problem, sentence))
        return sorted(found.items(), key=lambda pair: -len(pair[1]))

    @property
    def failures_of_no_part(self) -> list[Problem]:
        return [one for one in self.failures if not one.fault.parts]

    @property
    def sentence(self) -> str:
        """ "gpu-03 failed 2 of 10 requirements, and lacks evidence for 1."."""
        verdict, has_runs = self.verdict, any(result.runs for _, result in self.results)
        node, total = self.node, self._count(*_ANSWERS)
        failed, lacking = self._count(Verdict.FAIL), self._count(Verdict.INSUFFICIENT)
        of_all = "the requirement" if total == 1 else f"{failed or lacking} of {total} requirements"
        if verdict is None:
            return f"{node} has not been checked yet."
        if verdict is Verdict.NOT_DELIVERED:
            return f"{node} is not delivered yet."
        if failed:
            also = f", and lacks evidence for {lacking}" if lacking and total > 1 else ""
            return f"{node} failed {of_all}{also}."
        if verdict.passes:
            warned = self._count(Verdict.WARN)
            passed = "the requirement" if total == 1 else f"all {total} requirements"
            if waiting := self._count(Verdict.NOT_DELIVERED):
                passed = f"{total} of {total + waiting} requirements"
            words = f"{node} passed {passed}" + (f", {warned} with a warning." if warned else ".")
            return f"{words} The rest must wait for a later tranche." if waiting else words
        if verdict is Verdict.INSUFFICIENT and not has_runs:
            return f"{node} has no run yet, so it lacks evidence."
        if lacking:
            return f"{node} lacks evidence for {of_all}."
        return f"No requirement could be judged on {node}."

    def _count(self, *verdicts: Verdict) -> int:
        return len({one.row.requirement.id for one in self.checks if one.own.verdict in verdicts})

    def _examine(self, basis: Basis) -> None:
        node, evaluation = self.node, basis.evaluation
        plan, result = evaluation.plan_version.plan, result_for(evaluation, node)
        runs = runs_for(evaluation, result, node)
        self.results.append((basis, result))
        recorded = evaluation.joint_record.all(Repair)
        repairs = [one for one in recorded if plan.host_names.spelt(one.node) == node]
        self.repairs += repairs
        self.reviews.append((basis, of_node(plan, result, node, runs)))
        times = [repair.at for repair in repairs]
        faults = NodeFaults(node, runs, times, result.searched, result.cluster_failures)
        own_runs = {run.id for run in result.runs}
        self.searches += (
            (basis.trial, one, one.about(node))
            for one in result.searched
            if (one.is_current and one.origin and one.origin.run in own_runs)
            or any(node in culprit.nodes for culprit in one.unrepaired)
        )
        by_run = {study.run: study for _, study in runs}
        for row in problems_first(basis.rows(result)):
            assert row.result
            own = results_by_node(row.requirement, row.result, only=node).get(node)
            if own is None:
                continue
            self.checks.append(check := Check(basis, row, own))
            if own.verdict not in _ANSWERS:
                continue
            for doubt in (one for one in row.result.missing if node in one.nodes):
                lack = Lack(basis.trial, doubt)
                held_up = self._lacks.setdefault(lack.message, lack).requirements
                if not held_up or held_up[-1] is not row:
                    held_up.append(row)
            if fault := faults.of(row.requirement, row.result, own):
                study = by_run.get(fault.row.run or "")
                self.problems.append(_problem(len(self.problems) + 1, check, fault, node, study))


def _problem(
    number: int,
    check: Check,
    fault: Fault,
    node: str,
    study: Study | None,
) -> Problem:
    trial, rule, is_illustrated = check.basis.trial, fault.rule, number <= _MOST_ILLUSTRATED
    # Like values of one file need one line to show what they look like. Each event has its own.
    sentences = [
        (one, quoted(trial, one.place) if is_illustrated and (not place or one.is_an_event) else [])
        for place, one in enumerate(fault.sentences)
    ]
    drawn = chart(check.row.plan, rule, node, study) if study and is_illustrated else None
    is_gauged = is_illustrated and not drawn and not fault.sentences[0].is_an_event
    gauges = []
    if is_gauged:
        column = stored_grid(check.basis.evaluation, [rule.id]).columns[rule.id]
        gauges = [(one, in_words(one)) for one in column.distributions]
    findings = trial.findings.filter(requirement_id=rule.id, kind=Finding.Kind.FAILURE)
    finding = findings.filter(resolved_at=None).only("number", "trial").last()
    return Problem(number, check, fault, sentences, drawn, gauges, finding)
