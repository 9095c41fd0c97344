"""The shared run index, and adding to it."""

from typing import Any

from django.contrib import messages
from django.db.models.functions import Length
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import page_of
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import CloseRunForm
from acceptance.trials.matrix import matrix
from acceptance.trials.models import Run, Trial
from acceptance.trials.repairs import consequences_of, repair_in
from acceptance.trials.services import joint, plans
from acceptance.trials.services.rounds import runs_with_rounds
from acceptance.trials.storing import files, runs, uploads
from acceptance.trials.storing.embargoes import plan_for_runs
from acceptance.trials.storing.misfiling import questions_about, questions_about_all
from acceptance.trials.storing.upload_forms import FilesForm, RunForm
from acceptance.trials.verdicts.snapshot import refilings
from evidence.documents.canonical import digest
from evidence.formats.limits import DELIVERY_BYTES
from evidence.hosts import name_some
from evidence.judging.evaluation import RunResult
from evidence.runs.record import Refiled


def run_named(visit: Visit, name: str) -> Run:
    return get_object_or_404(visit.trial.runs, name=name)


def results_by_run(visit: Visit) -> dict[str, RunResult]:
    evaluation = visit.trial.evaluation
    return {run.id: run for run in evaluation.result.runs} if evaluation else {}


@trial_page
def index(visit: Visit) -> HttpResponse:
    # Of runs that began together, r2 comes before r10.
    listed = visit.trial.runs.order_by("started_at", Length("name"), "name")
    listed, record = listed.prefetch_related("files"), refilings(visit.trial)
    stage_of = dict(visit.trial.runs.values_list("name", "fields__stage"))
    stage_of |= {entry.run: entry.stage for entry in record.all(Refiled)}
    stage = visit.request.GET.get("stage", "")
    page = page_of(
        visit.request,
        [run for run in listed if stage_of.get(run.name) == stage] if stage else listed,
    )
    results = results_by_run(visit)
    proposals = list(joint.proposals_of(visit.trial))
    waiting = [p for p in proposals if visit.actor.party in p.awaited and p.kind != joint.ADMITTED]
    repairs = [proposal for proposal in waiting if proposal.kind == "repair"]
    foreseen = consequences_of(visit.trial, [repair_in(proposal) for proposal in repairs])
    consequences = dict(zip(repairs, foreseen, strict=True))
    return visit.render(
        "trials/runs.html",
        "runs",
        page=page,
        rows=[(run, record.filed(run.description), results.get(run.name)) for run in page],
        stages=sorted(set(stage_of.values())),
        stage=stage,
        proposals=proposals,
        waiting=[(proposal, consequences.get(proposal)) for proposal in waiting],
    )


def _asking(questions: list[str]) -> dict[str, Any]:
    return {"questions": questions, "asked": digest({"questions": questions})}


def _are_answered(visit: Visit, questions: list[str]) -> bool:
    """A tick answers only the questions that it stood under."""
    return not questions or visit.request.POST.get("as_it_is") == _asking(questions)["asked"]


def _questions_about_new_runs(trial: Trial, folders: uploads.Folders) -> list[str]:
    plan, known = plan_for_runs(trial), set(runs_with_rounds(trial).values_list("name", flat=True))
    new = [(run, own) for run, own in folders.runs if run.id not in known]
    return questions_about_all(plan, new) if plan else []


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
            questions = questions_about(version.plan, description, form.uploads)
            if _are_answered(visit, questions):
                run = uploads.report_run(visit.actor, description, form.uploads)
                return redirect("run", run.trial_id, run.name)
    return visit.render(
        "trials/run_new.html", "runs", form=form, now=clock.now(), **_asking(questions)
    )


@trial_page
def import_runs(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    form = FilesForm(visit.actor, DELIVERY_BYTES, **posted(visit.request))
    questions = []
    if form.is_valid():
        with refusals_shown_on(form):
            folders = uploads.read_folders(form.uploads)
            questions = _questions_about_new_runs(visit.trial, folders)
            if _are_answered(visit, questions):
                imported = uploads.import_runs(visit.actor, folders)
                names = [run.name for run in imported]
                messages.success(visit.request, f"Imported: {name_some(names)}.")
                if strays := name_some(folders.strays):
                    words = f"Not imported, as they lie in no run's folder: {strays}."
                    messages.error(visit.request, words)
                # A scheduled trial's runs are listed in their rounds.
                first, *others = {run.trial_id for run in imported}
                return visit.redirect("rounds") if others else redirect("runs", first)
    return visit.render("trials/run_import.html", "runs", form=form, **_asking(questions))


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
    result = results_by_run(visit).get(name)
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
        if result
        else [],
        faults=[one for one in evaluation.result.uncounted_faults if name in one.runs]
        if evaluation
        else [],
        proposals=[p for p in joint.proposals_of(visit.trial) if p.content.get("run") == name],
        form=form,
    )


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
