"""Which nodes a verdict is about: the order as delivered so far, or one tranche of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evidence.columns import Mask
from evidence.judging.evaluation import RequirementResult, Row, Verdict
from evidence.measuring.figures import Figures, Flag, Subject
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.tranches import must_wait


@dataclass(frozen=True)
class EarlierTranche:
    nodes: tuple[str, ...]
    #: The nodes of the tranches after it.
    absent: frozenset[str]
    results: Mapping[str, RequirementResult]


@dataclass(frozen=True)
class Scope:
    """By default, every node of the plan."""

    #: Nothing is asked of these, and they are nobody's peers.
    absent: frozenset[str] = frozenset()
    #: The nodes of the one tranche that is judged, and the tranches before it.
    tranche: frozenset[str] = frozenset()
    earlier: Sequence[EarlierTranche] = ()

    @property
    def is_tranche(self) -> bool:
        return bool(self.tranche)

    def question(self, plan: Plan, rule: Requirement, stage: str) -> "Question":
        """`stage` is empty for an attested requirement."""
        answered: dict[str, Verdict] = {}
        for tranche in self.earlier:
            if stage and must_wait(plan, rule, stage, tranche.absent):
                continue
            # Cables are compared once, over all that is delivered, so a fault may be a new one.
            shown = {} if rule.metric == CABLE_STATUS else tranche.results[rule.id].nodes
            answered |= {node: shown.get(node, Verdict.PASS) for node in tranche.nodes}
        return Question(self, bool(stage) and must_wait(plan, rule, stage, self.absent), answered)


@dataclass(frozen=True)
class Question:
    """One requirement in one stage, as it is put to a scope.

    A tranche answers for its own nodes, and for whatever is wrong with an earlier tranche's that
    the verdict on that one does not show. So nothing that takes both to see falls between them.
    """

    scope: Scope
    #: It needs nodes that are absent. It can fail already, but lacks nothing and cannot pass.
    waits: bool = False
    #: The nodes of which an earlier tranche was asked this, with their verdicts there.
    answered: Mapping[str, Verdict] = field(default_factory=dict)

    def is_asked(self, node: str) -> bool:
        return not (self.waits or node in self.scope.absent or node in self.answered)

    def is_put_off(self, node: str) -> bool:
        """Whether the node is shown as waiting for a later tranche."""
        if self.scope.is_tranche:
            return self.waits and node in self.scope.tranche
        return self.waits or node in self.scope.absent

    def can_lack(self, node: str) -> bool:
        is_known = self.answered.get(node) in (Verdict.FAIL, Verdict.INSUFFICIENT)
        return not (self.waits or node in self.scope.absent or is_known)

    def can_fail(self, node: str) -> bool:
        if not self.scope.is_tranche:
            return True
        return node not in self.scope.absent and self.answered.get(node) is not Verdict.FAIL

    def shows(self, row: Row) -> bool:
        if not self.scope.is_tranche or not row.nodes:
            return True
        if row.within is False:
            return any(map(self.can_fail, row.nodes))
        return self._is_own(row.nodes)

    def shown(self, figures: Figures) -> Mask:
        """The figures that it `shows` if they pass."""
        if not self.scope.is_tranche:
            return np.ones(len(figures), bool)
        return figures.subjects.test(lambda one: not one.nodes or self._is_own(one.nodes))

    def own(self, figures: Figures) -> Mask:
        """The figures that a pass may rest on."""
        if not (self.scope.absent or self.answered):
            return np.ones(len(figures), bool)
        return figures.subjects.test(lambda subject: self._is_own(subject.nodes))

    def _is_own(self, nodes: Sequence[str]) -> bool:
        return self.scope.absent.isdisjoint(nodes) and any(map(self.is_asked, nodes))

    def to_compare(self, rule: Requirement, figures: Figures) -> Figures:
        """An absent node's figures can fail, but no other node is held against them."""
        absent = self.scope.absent
        if not absent:
            return figures

        def is_early(subject: Subject) -> bool:
            return not absent.isdisjoint(subject.nodes)

        if self.scope.is_tranche:
            figures = figures.take(
                figures.subjects.test(lambda one: not (one.nodes and absent.issuperset(one.nodes)))
            )
        if any(level.spread and level.spread.between == "nodes" for level in rule.levels):
            untied = figures.subjects.map(lambda s: s._replace(tied=False) if is_early(s) else s)
            figures = replace(figures, subjects=untied)
        return figures.flagged(Flag.DOUBTED, figures.subjects.test(is_early))
