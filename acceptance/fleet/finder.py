"""Finds nodes, cards and measures by what people type."""

from collections.abc import Iterable
from difflib import get_close_matches

from django.db.models import Q

from acceptance.fleet.models import StoredRow, View
from acceptance.fleet.services.surveys import SURVEY
from acceptance.trials.models import Trial
from evidence.fleet.survey import Survey
from evidence.hosts import HostNames


def devices(trial: Trial, typed: str) -> tuple[dict[str, str], bool]:
    """Names by their keys, and whether they fit. If none does, the nearest nodes are given."""
    rows = StoredRow.objects.filter(sheet__trial=trial, sheet__kind__in=("node", "gpu"))
    nodes = trial.node_names
    if not (trial.plan and trial.plan.plan.system.nodes.names):
        seen = rows.order_by().values_list("nodes", flat=True).distinct()
        nodes = tuple(sorted({node for own in seen for node in own.split()}))
    if node := HostNames(nodes).find(typed):
        return {node: node}, True
    if same := rows.filter(device=typed).values_list("device", "name").last():
        return dict([same]), True
    part, cards = typed.casefold(), rows.filter(sheet__kind="gpu")
    cards = cards.filter(Q(device__icontains=typed) | Q(name__icontains=typed))
    fitting = {node: node for node in sorted(nodes) if part in node.casefold()}
    fitting.update(cards.values_list("device", "name").distinct().order_by("name", "device"))
    if fitting:
        exact = {key: name for key, name in fitting.items() if key.casefold() == part}
        return exact or fitting, True
    folded = {node.casefold(): node for node in nodes}
    return {folded[one]: folded[one] for one in get_close_matches(part, folded, 5, 0.5)}, False


def measures(views: Iterable[View], words: str) -> list[View]:
    """Those that have each of the words in their title, stage, requirements or partitions."""

    def fits(survey: Survey) -> bool:
        own, partitions = survey.measure, (one.name for one in survey.partitions)
        shown = " ".join((own.title, own.stage, *own.requirements, *partitions)).casefold()
        return all(word in shown for word in words.casefold().split())

    return [view for view in views if fits(SURVEY.validate_json(view.brief))]
