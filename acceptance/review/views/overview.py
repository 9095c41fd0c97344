"""A trial's first page, and its grid as a workbook."""

from collections.abc import Iterator
from typing import Any

from django.http import Http404, HttpResponse

from acceptance.common.errors import Refused
from acceptance.common.tags import local_seconds
from acceptance.common.views import attachment
from acceptance.review.exceptions import met_by_retest
from acceptance.review.grid import GridFilter, Selection
from acceptance.review.grid_page import servers_section
from acceptance.review.grid_workbook import grid_workbook
from acceptance.review.milestones import milestones
from acceptance.review.reports.report_content import condition_rows
from acceptance.review.situation import Situation, situation_of, unexcused
from acceptance.signing.models import Proposal
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import matrix, problems_first
from acceptance.trials.models import Evaluation
from acceptance.trials.node_verdicts import bases_of, standings_of
from acceptance.trials.verdicts.grids import stored_grid
from evidence.judging.evaluation import Verdict


@trial_page
def overview(visit: Visit) -> HttpResponse:
    trial = visit.trial
    situation = situation_of(trial)
    context: dict[str, Any] = {"situation": situation, "evaluation": trial.evaluation}
    if trial.is_scheduled:
        context |= {"evaluation": None, "rounds": trial.rounds.with_verdicts().reverse()[:12]}
        standings = standings_of(bases_of(trial)).items()
        unmet = [(node, own) for node, own in standings if not own.verdict.passes]
        context["unmet"] = sorted(
            unmet, key=lambda one: (one[1].verdict.rank, -len(one[1].reasons))
        )
    elif trial.evaluation:
        context |= _results(visit, trial.evaluation, situation)
    if not (trial.is_scheduled or trial.parent_id or situation.standings):
        way = milestones(trial, situation.settled, is_made_good=context.get("is_all_met", False))
        context |= {"milestones": way, "current": next((m for m in way if not m.tone), None)}
    return visit.render("review/overview.html", "overview", **context)


def _results(visit: Visit, evaluation: Evaluation, situation: Situation) -> dict[str, Any]:
    form, selection = _selected(visit, evaluation)
    rows, signed = problems_first(list(selection.requirements)), situation.signed
    met = met_by_retest(evaluation) if signed else {}
    is_all_met = bool(met) and not unexcused(visit.trial)
    decided = visit.trial.decisions.filter(proposal__state=Proposal.State.AGREED)
    has_several = max(len(selection.grid.nodes), selection.plan.system.nodes.count) > 1
    # Once retests have made good every failure, the old ones show only to whoever asks.
    is_shown = has_several and (not is_all_met or "status" in visit.request.GET)
    failed = (row for row in rows if row.result and row.result.verdict is Verdict.FAIL)
    return {
        "rows": rows,
        "failed": [row for row in failed if row.requirement.id not in met],
        "columns": selection.grid.columns,
        "has_several": has_several,
        "only_node": None if has_several else next(iter(selection.grid.nodes), None),
        "servers": servers_section(visit, selection) if is_shown else None,
        "form": form,
        "exceptions": signed.exceptions if signed else {},
        "conditions": [row for decision in decided for row in condition_rows(decision)],
        "met": met,
        "is_all_met": is_all_met,
    }


def _selected(visit: Visit, evaluation: Evaluation) -> tuple[GridFilter, Selection]:
    plan, brief = evaluation.plan_version.plan, evaluation.brief
    rows = matrix(plan, brief)
    form = GridFilter(visit.request.GET, plan, rows)
    return form, Selection(plan, brief, stored_grid(evaluation), rows, form.chosen)


@trial_page
def export_grid(visit: Visit) -> HttpResponse:
    if (evaluation := visit.trial.evaluation) is None:
        raise Http404
    form, selection = _selected(visit, evaluation)
    for field in (field for field in form if field.errors):
        raise Refused(f"{field.label}: {field.errors[0]}")
    about = list(_about(visit, evaluation, form))
    return attachment(grid_workbook(selection, about), "servers-and-requirements.xlsx")


def _about(visit: Visit, evaluation: Evaluation, form: GridFilter) -> Iterator[tuple[str, str]]:
    """A workbook travels without its page, so it carries the page's warnings."""
    trial, brief = visit.trial, evaluation.brief
    yield "Trial", trial.title + (" (simulated data)" if trial.simulated else "")
    yield "Verdict", f"{brief.verdict.words}. {brief.sentence}"
    yield (
        "Computed",
        f"{local_seconds(evaluation.created_at)}, under plan {evaluation.plan_version}",
    )
    if trial.is_evaluating:
        yield "Out of date", "New evidence is not judged yet."
    yield from (
        ("Take note", words)
        for words in (brief.hindsight, brief.outages_left_out, brief.uncounted_summary)
        if words
    )
    yield "Filter", form.in_words or "None: every server and requirement is listed."
    yield (
        "Measured values",
        "Each is the server's worst, or its middle one where a requirement is only reported. A "
        "shared value is that of a pair, of a run on several servers, or of an attested answer.",
    )
