"""The one chart that best shows a node's fault."""

from dataclasses import replace

from evidence.judging.bounds import in_unit
from evidence.metrics import Kind, metric_named
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.units import unit_of
from evidence.views.pictures import links, telemetry
from evidence.views.pictures.drawing import Section
from evidence.views.study import Study


def chart(plan: Plan, rule: Requirement, node: str, study: Study) -> Section | None:
    """With no heading. `study` is of the run with the worst value."""
    drawn = _over_time(rule, node, study) or _of_links(plan, rule, node, study)
    return drawn and replace(drawn, title="", lead="")


def needs_a_study(rule: Requirement) -> bool:
    """Its faults are told or drawn from more than a run's summary has."""
    is_a_curve = any(rule.metric in metrics for _, metrics, _ in telemetry.PANELS)
    is_an_event = metric_named(rule.metric).kind is Kind.EVENT
    return is_a_curve or is_an_event or rule.subjects == "gpu_pair"


def _over_time(rule: Requirement, node: str, study: Study) -> Section | None:
    """An event is marked on the temperature."""
    titles = [title for title, metrics, _ in telemetry.PANELS if rule.metric in metrics]
    is_marked = any(one.metric == rule.metric and one.seconds is not None for one in study.events)
    if not (titles or is_marked):
        return None
    if titles:
        channels = tuple(one for one in study.channels if one.metric == rule.metric)
        study = replace(study, channels=channels)
    unit = next((channel.unit for channel in study.channels), None)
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
