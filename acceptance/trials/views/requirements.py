"""One requirement: the values that were judged, each a link to its raw line."""

import re
from collections.abc import Container

from django.http import Http404, HttpResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from acceptance.common.views import page_of
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.verdicts.grids import stored_grid
from acceptance.trials.verdicts.parts import row_of
from evidence.judging.evaluation import Row
from evidence.plan.retelling import with_names
from evidence.views.pictures.gauge import in_words


@trial_page
def requirement(visit: Visit, requirement_id: str) -> HttpResponse:
    evaluation = visit.trial.evaluation
    row = row_of(evaluation, requirement_id) if evaluation else None
    if evaluation is None or row is None or row.result is None:
        raise Http404
    values = sorted(
        row.result.values,
        key=lambda value: (value.within is not False, not value.warned, value.kind == "value"),
    )
    grid = stored_grid(evaluation, [requirement_id])
    page, known = page_of(visit.request, values), set(grid.nodes)
    column = grid.columns[requirement_id]
    return visit.render(
        "trials/requirement.html",
        "overview",
        row=row,
        gauges=[(values, in_words(values)) for values in column.distributions],
        tally=column.tally if len(grid.nodes) > 1 else [],
        values=[(value, _subject(visit, requirement_id, value, known)) for value in page],
        result=row.result,
        page=page,
    )


def _subject(visit: Visit, requirement_id: str, value: Row, known: Container[str]) -> str:
    """In words, with each node's name as a link to its page."""
    nodes = [node for node in (value.node, value.src, value.dst) if node and node in known]
    subject = with_names(value.subject, None)
    if not nodes:
        return subject

    def link(node: str) -> str:
        query = {"requirement": requirement_id}
        url = reverse("node", args=[visit.trial.id, node], query=query, fragment="requirement")
        return format_html('<a href="{}">{}</a>', url, node)

    names = "|".join(map(re.escape, nodes))
    pieces = re.split(rf"(?<![\w.-])({names})(?![\w.-])", subject)
    return format_html_join("", "{}", ((link(one) if one in nodes else one,) for one in pieces))
