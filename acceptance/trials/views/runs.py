"""The shared run index, and adding to it."""

from django.contrib import messages
from django.db.models import Count, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.common.errors import NotYet
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import page_of
from acceptance.signing.models import Proposal
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import CloseRunForm
from acceptance.trials.matrix import matrix
from acceptance.trials.models import Evaluation, PlanVersion, Run, RunFile
from acceptance.trials.repairs import consequences_of, repair_in
from acceptance.trials.run_filters import RunFilter
from acceptance.trials.run_places import stages_with_runs
from acceptance.trials.services import joint, outages, plans
from acceptance.trials.storing import files, runs, uploads
from acceptance.trials.storing.misfiling import digest_of, questions_on_nodes, questions_on_stage
from acceptance.trials.storing.upload_forms import FilesForm, RunForm
from acceptance.trials.verdicts import parts
from acceptance.trials.verdicts.parts import problems_of, run_results
from acceptance.trials.verdicts.snapshot import refilings
from evidence.hosts import name_some
from evidence.judging.diagnosis.results import Search
from evidence.judging.evaluation import RunResult, State
from evidence.runs.description import RunDescription
from evidence.views.run_problems import RunProblem

#: A run with more files lists them only on its own page.
_MOST_FILES = 10
_LATEST_DECISIONS = 20


def run_named(visit: Visit, name: str) -> Run:
    return get_object_or_404(visit.trial.runs, name=name)


def result_of(visit: Visit, name: str) -> RunResult | None:
    evaluation = visit.trial.evaluation
    return parts.run_result(evaluation, name) if evaluation else None


@trial_page
def index(visit: Visit) -> HttpResponse:
    trial, query, record = visit.trial, visit.request.GET, refilings(visit.trial)
    chosen = RunFilter.asked_in(query)
    page = page_of(visit.request, chosen.names(trial, record), 25)
    names = list(page)
    by_name = {run.name: run for run in trial.runs.filter(name__in=names).order_by()}
    shown = [by_name[name] for name in names]
    results = run_results(trial.evaluation, names) if trial.evaluation else {}
    counts = _count_files(shown)
    proposals = joint.proposals_of(trial)
    unanswered = proposals.filter(state=Proposal.State.OPEN).exclude(kind=joint.ADMITTED)
    waiting = [proposal for proposal in unanswered if visit.actor.party in proposal.awaited]
    repairs = [proposal for proposal in waiting if proposal.kind == "repair"]
    foreseen = consequences_of(trial, [repair_in(proposal) for proposal in repairs])
    consequences = dict(zip(repairs, foreseen, strict=True)) | outages.cautions_on(trial, waiting)
    older = 0 if "all_decisions" in query else max(proposals.count() - _LATEST_DECISIONS, 0)
    return visit.render(
        "trials/runs.html",
        "runs",
        page=page,
        rows=[
            (run, record.filed(run.description), results.get(run.name), counts.get(run.id, 0))
            for run in shown
        ],
        most_files=_MOST_FILES,
        stages=stages_with_runs(trial, record),
        chosen=chosen,
        problems=list(RunProblem),
        proposals=proposals[older:],
        older=older,
        waiting=[(proposal, consequences.get(proposal)) for proposal in waiting],
    )


def _count_files(shown: list[Run]) -> dict[int, int]:
    """Also fetches the files of the runs that have few enough to list."""
    held = RunFile.objects.filter(run__in=shown).order_by()
    counts = dict(held.values_list("run").annotate(Count("id")))
    prefetch_related_objects([r for r in shown if 0 < counts.get(r.id, 0) <= _MOST_FILES], "files")
    return counts


def _questions_about(
    version: PlanVersion, description: RunDescription, sent: list[files.Upload]
) -> list[str]:
    try:
        questions = questions_on_stage(version, description, sent)
    except NotYet:
        questions = [
            "The portal is busy, and has not yet checked that the files fit this stage. "
            "Press the button again in a moment."
        ]
    return [*questions, *questions_on_nodes(version.plan, description)]


@trial_page
def new_run(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    version = visit.trial.plan or plans.latest_version(visit.trial)
    if version is None:
        messages.error(visit.request, "A run belongs to a stage of the plan. Write the plan first.")
        return visit.redirect("plan")
    names = version.plan.system.nodes.names
    initial = {
        "id": runs.next_run_name(visit.trial),
        "nodes": names[0] if len(names) == 1 else "",
        **{
            key: value
            for key, value in visit.request.GET.items()
            if key in ("stage", "nodes", "replaces")
        },
    }
    form = RunForm(visit.actor, version.plan, initial=initial, **posted(visit.request))
    questions = []
    if form.is_valid():
        with refusals_shown_on(form):
            description = form.description()
            questions = _questions_about(version, description, form.uploads)
            if not questions or visit.request.POST.get("as_it_is") == digest_of(questions):
                run = uploads.report_run(visit.actor, description, form.uploads)
                return redirect("run", run.trial_id, run.name)
    return visit.render(
        "trials/run_new.html",
        "runs",
        form=form,
        now=clock.now(),
        questions=questions,
        asked=digest_of(questions),
    )


@trial_page
def run(visit: Visit, name: str) -> HttpResponse:
    run = run_named(visit, name)
    if visit.request.method == "POST":
        visit.actor.require(Role.ENGINEER)
    form = FilesForm(visit.actor, **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            added = files.add_files(visit.actor, run, form.uploads, keep_both=True)
            for is_new, words in ((True, "Added"), (False, "Already here")):
                if paths := [file.path for file, new in added if new is is_new]:
                    messages.success(visit.request, f"{words}: {name_some(paths)}.")
            return visit.redirect("run", name)
    result = result_of(visit, name)
    read = {file.path: file for file in result.files} if result else {}
    evaluation = visit.trial.evaluation
    rows = (
        {row.requirement.id: row for row in matrix(evaluation.plan_version.plan)}
        if evaluation
        else {}
    )
    return visit.render(
        "trials/run.html",
        "runs",
        run=run,
        description=refilings(visit.trial).filed(run.description),
        result=result,
        files=[(file, read.get(file.path)) for file in run.files.all()],
        previews=[(rows[preview.requirement], preview.row) for preview in result.preview]
        # A bound on the whole cluster is none for a group of its nodes.
        if result and result.state is not State.DIAGNOSIS
        else [],
        faults=[one for one in problems_of(evaluation).uncounted_faults if name in one.runs]
        if evaluation and evaluation.brief.uncounted_faults
        else [],
        search=_search_of(evaluation, name) if evaluation else None,
        proposals=[p for p in joint.proposals_of(visit.trial) if p.content.get("run") == name],
        form=form,
    )


def _search_of(evaluation: Evaluation, name: str) -> Search | None:
    """The search that the run is a test of, or that it began."""
    begun = (one for one in evaluation.brief.searches if one.origin and one.origin.run == name)
    return parts.whole_search(evaluation, name) or next(begun, None)


@trial_page
def close_run(visit: Visit, name: str) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    run = run_named(visit, name)
    form = CloseRunForm(initial={"ended": clock.now()}, **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            runs.close_run(
                visit.actor,
                run,
                form.cleaned_data | {"ended": form.cleaned_data["ended"].isoformat()},
            )
            return visit.redirect("run", name)
    lead = "Closing records how the run ended and which files it has. More can be added later."
    return visit.render(
        "trials/short_form.html",
        "runs",
        form=form,
        heading=f"Close run {run}",
        lead=lead,
        button="Close the run",
    )
