"""The requirements matrix and the register, as rows for pages and the report."""

from dataclasses import dataclass

from evidence.judging.evaluation import Evaluation, RequirementResult, Row
from evidence.judging.listing import IN_PART
from evidence.plan import wording
from evidence.plan.requirement import Requirement
from evidence.plan.rounds import node_hours
from evidence.plan.schedule import Schedule
from evidence.plan.schema import Artifact, Plan, Stage
from evidence.units import show_value


class Measured(Row):
    #: Which of a requirement's values it is, unless it is the worst: `spread`, `highest`.
    role: str

    @property
    def is_a_breach(self) -> bool:
        return self.within is False or self.warned

    @property
    def words(self) -> str:
        return f"{self.role} {show_value(self.value, self.unit)}".lstrip()


def _as(role: str, row: Row) -> Measured:
    return Measured(role=role, **dict(row))


@dataclass(frozen=True)
class MatrixRow:
    plan: Plan
    requirement: Requirement
    result: RequirementResult | None = None

    @property
    def title(self) -> str:
        return self.requirement.title or wording.metric_title(self.requirement.metric)

    @property
    def stages(self) -> tuple[str, ...]:
        return self.plan.stages_of(self.requirement)

    @property
    def quantity(self) -> str:
        return wording.describe_quantity(self.requirement)

    @property
    def criterion(self) -> str:
        return wording.describe_criterion(self.requirement)

    @property
    def durations(self) -> list[str]:
        """One line, or one for each stage where they differ."""
        each = {name: wording.describe_duration(self.plan.stages[name]) for name in self.stages}
        same = set(each.values())
        if len(same) == 1:
            return list(same)
        return [f"{wording.stage_title(name)}: {text}" for name, text in each.items()]

    @property
    def configuration(self) -> str:
        texts = (wording.describe_configuration(self.plan, stage) for stage in self.stages)
        setup = (f"{name} {text}" for name, text in self.requirement.setup.items())
        return "; ".join((" / ".join(dict.fromkeys(texts)), *setup))

    @property
    def measured(self) -> list[Measured]:
        """The actual value and the widest spread, or the range of an informational one."""
        result = self.result
        if result is None or result.actual_row is None:
            return []
        actual = result.actual_row.model_copy(update={"value": result.actual, "unit": result.unit})
        if result.extremes:
            lowest, highest = map(_as, ("lowest", "highest"), result.extremes)
            statistic = self.requirement.statistic
            if statistic == "max" or statistic.startswith("p9"):
                return [highest, lowest]
            return (
                [lowest, highest]
                if statistic == "min"
                else [_as("median", actual), lowest, highest]
            )
        spreads = [row for row in result.values if row.kind == "spread" and actual.kind != "spread"]
        rows = [actual, *sorted(spreads, key=lambda row: float(row.value or 0))[-1:]]
        return [_as("spread" if row.kind == "spread" else "", row) for row in rows]

    @property
    def cautions(self) -> list[str]:
        """Its warnings, but for the one that only concerns the list of its values."""
        warnings = self.result.warnings if self.result else ()
        return [one for one in warnings if not one.endswith(IN_PART)]

    @property
    def is_listed_in_part(self) -> bool:
        """Of a large order, most values within the limit are left out."""
        result = self.result
        return bool(result and (result.unlisted or len(self.cautions) < len(result.warnings)))

    @property
    def source(self) -> str:
        return wording.SOURCES.get(self.requirement.source or "", "")

    @property
    def artifact(self) -> Artifact | None:
        return next((a for a in self.plan.artifacts if a.id == self.requirement.artifact), None)


@dataclass(frozen=True)
class StageRow:
    name: str
    stage: Stage
    duration: str
    configuration: str
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class ScheduleRow:
    schedule: Schedule
    stages: tuple[str, ...]
    node_hours: float
    untimed: list[str]
    share: float | None


def schedule_rows(plan: Plan) -> list[ScheduleRow]:
    rows = []
    for one in plan.schedules:
        hours, untimed = node_hours(plan, one)
        available = plan.system.nodes.count * one.length.total_seconds() / 3600
        share = hours / available if one.every else None
        rows.append(ScheduleRow(one, plan.stages_of(one), hours, untimed, share))
    return rows


def matrix(plan: Plan, evaluation: Evaluation | None = None) -> list[MatrixRow]:
    results = {result.id: result for result in evaluation.requirements} if evaluation else {}
    return [MatrixRow(plan, item, results.get(item.id)) for item in plan.requirements]


def problems_first(rows: list[MatrixRow]) -> list[MatrixRow]:
    return sorted(rows, key=lambda row: row.result.verdict.rank if row.result else 0)


def stage_rows(plan: Plan) -> list[StageRow]:
    return [
        StageRow(
            name,
            stage,
            wording.describe_duration(stage),
            wording.describe_configuration(plan, name),
            stage.nodes.names if stage.nodes else (),
        )
        for name, stage in plan.stages.items()
    ]
