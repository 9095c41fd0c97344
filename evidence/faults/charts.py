"""The one chart that best shows a node's fault."""

from dataclasses import replace

from evidence.judging.bounds import in_unit
from evidence.judging.evaluation import RequirementResult
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.units import unit_of
from evidence.views.pictures import links, telemetry
from evidence.views.pictures.comparisons import judged_values
from evidence.views.pictures.drawing import Section
from evidence.views.study import Study


def chart(
    plan: Plan, rule: Requirement, result: RequirementResult, node: str, study: Study | None
) -> Section | None:
    """With no heading. `study` is of the run with the worst value."""
    drawn = study and (_over_time(rule, node, study) or _of_links(plan, rule, node, study))
    if drawn:
        return replace(drawn, title="", lead="")
    own = tuple(row for row in result.values if node in row.nodes and row.kind == "value")
    if len(own) > 1 and (picture := judged_values(rule, result.model_copy(update={"values": own}))):
        return Section("", [replace(picture, title="This node's values")])
    if picture := judged_values(rule, result):
        return Section("", [replace(picture, title="The values of all nodes")])
    return None


def _over_time(rule: Requirement, node: str, study: Study) -> Section | None:
    """An event is marked on the temperature."""
    titles = [title for title, metrics, _ in telemetry.PANELS if rule.metric in metrics]
    is_marked = any(
        one.metric == rule.metric and one.seconds is not None for one in study.events.get(node, ())
    )
    if not (titles or is_marked):
        return None
    if titles:
        study = replace(study, traces=tuple(t for t in study.traces if t.metric == rule.metric))
    unit = next((trace.unit for trace in study.traces), None)
    amounts = (
        in_unit(bound.amount, unit)
        for bound in rule.bounds.values()
        if titles and not rule.relative_to and bound.dimension == unit_of(unit).dimension
    )
    limits = [amount for amount in amounts if isinstance(amount, int | float)]
    section = telemetry.section(
        study, node, only=titles or ("Temperature",), columns=200, limits=limits
    )
    return replace(section, pictures=section.pictures[:1]) if section.pictures else None


def _of_links(plan: Plan, rule: Requirement, node: str, study: Study) -> Section | None:
    matrices = tuple(one for one in study.matrices if one.metric == rule.metric)
    curves = study.curves if rule.metric == "nccl.busbw" else ()
    if not (matrices or curves):
        return None
    narrowed = replace(study, matrices=matrices, curves=curves, active_links=())
    section = links.section(plan.model_copy(update={"requirements": (rule,)}), [narrowed], node)
    return replace(section, pictures=section.pictures[:3]) if section.pictures else None
