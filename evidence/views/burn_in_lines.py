"""Beside each timeline of a burn-in: its figures against their limits, and what else it broke."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from evidence.judging.burn_in.results import WindowResult
from evidence.judging.burn_in.showing import joint_verdict, verdicts_in
from evidence.judging.evaluation import RequirementResult, Row, Verdict
from evidence.measuring.subjects import selects_node
from evidence.plan import burn_in
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_criterion, metric_title
from evidence.units import show_value


@dataclass(frozen=True)
class Limit:
    criterion: str
    verdict: Verdict | None


@dataclass(frozen=True)
class Breach:
    """Of a requirement that is on none of the window's figures."""

    id: str
    title: str
    verdict: Verdict
    words: str


@dataclass(frozen=True)
class Line:
    window: WindowResult
    #: By a node's figure, such as `availability`, or `cluster_mtbf`.
    limits: dict[str, list[Limit]]
    breaches: list[Breach]
    #: The first thing that it lacks.
    lack: str


class Lines:
    def __init__(self, plan: Plan, stage: str, results: Mapping[str, RequirementResult]) -> None:
        """A requirement may be left out of `results` if it passed and is on no window's figure."""
        self._rules = [
            rule
            for rule in plan.requirements_in(stage)
            if rule.id in results and not rule.informational
        ]
        self._verdicts = {
            rule.id: verdicts_in(plan, rule, results[rule.id], stage) for rule in self._rules
        }
        self._joint = {
            rule.id: joint_verdict(plan, rule, results[rule.id], stage)
            for rule in filter(burn_in.is_of_the_cluster, self._rules)
        }
        self._broken: dict[tuple[str, str], Row] = {}
        self._lacks: dict[str, str] = {}
        for rule in self._rules:
            result, is_joint = results[rule.id], burn_in.is_of_the_cluster(rule)
            for row in (one for one in (*result.failed, *result.warned) if one.stage == stage):
                for node in row.nodes:
                    self._broken.setdefault((rule.id, node), row)
            for lack in (one for one in result.missing if one.stage == stage):
                for node in ("",) if is_joint else lack.nodes:
                    self._lacks.setdefault(node, lack.message)

    def of_all(self, cluster: WindowResult | None, windows: Iterable[WindowResult]) -> list[Line]:
        return [self._of(one) for one in (cluster, *windows) if one]

    def _of(self, window: WindowResult) -> Line:
        node = window.node
        limits: dict[str, list[Limit]] = defaultdict(list)
        for rule in (one for one in self._rules if one.metric in burn_in.FIGURES):
            is_joint = burn_in.is_of_the_cluster(rule)
            if is_joint and not node:
                verdict = self._joint[rule.id]
            elif node and not is_joint and selects_node(rule, "node", node):
                verdict = self._verdicts[rule.id].get(node)
            else:
                continue
            figure = burn_in.OF_THE_CLUSTER.get(rule.metric, rule.metric).removeprefix("burn_in.")
            limits[figure].append(Limit(describe_criterion(rule), verdict))
        breaches = sorted(self._breaches(node), key=lambda one: one.verdict.rank)
        return Line(window, dict(limits), breaches, self._lacks.get(node, ""))

    def _breaches(self, node: str) -> Iterator[Breach]:
        for rule in (one for one in self._rules if one.metric not in burn_in.FIGURES):
            if row := self._broken.get((rule.id, node)):
                verdict = Verdict.FAIL if row.within is False else Verdict.WARN
                title = rule.title or metric_title(rule.metric)
                yield Breach(rule.id, title, verdict, _in_words(rule, row, node))


def _in_words(rule: Requirement, row: Row, node: str) -> str:
    found, criterion = show_value(row.value, row.unit), describe_criterion(rule)
    if row.kind == "spread":
        found = f"a spread of {found}"
    if row.subject != node:
        found += f" on {row.subject}"
    return f"Found {found}. Required: {criterion[:1].lower()}{criterion[1:]}."
