"""The requirements matrix: reading, changing and signing it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.contrib import messages
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import attachment, stored_attachment
from acceptance.signing.forms import SignForm
from acceptance.trials import later_checks
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import PlanForm
from acceptance.trials.matrix import matrix, schedule_rows, stage_rows
from acceptance.trials.models import PlanVersion
from acceptance.trials.plan_changes import changes_between
from acceptance.trials.services import plans
from acceptance.trials.services.committees import awaited_in_vain
from acceptance.trials.services.tranches import payment_warnings
from acceptance.trials.stage_groups import by_stage
from acceptance.trials.verdicts.parts import deliveries_of
from acceptance.trials.views import comments
from evidence.documents.tree import dump_tree
from evidence.plan.advice import before_signing, expected_time
from evidence.plan.changes import changed_entries
from evidence.plan.differences import Change
from evidence.plan.loosening import Effect
from evidence.plan.wording import describe_analysis


def _version(visit: Visit, number: int) -> PlanVersion:
    return get_object_or_404(visit.trial.plan_versions.select_related("proposal"), number=number)


def _other_changes(old: PlanVersion, new: PlanVersion) -> Iterator[str]:
    """In what is signed beside the plan's text."""
    before, after = old.proposal.terms, new.proposal.terms
    files = (before["content"]["specification"], after["content"]["specification"])
    for name, how in changed_entries(*files):
        yield f"The specification file {name} is {how}."
    for email, how in changed_entries(before["keys"], after["keys"]):
        yield f"The signing keys of {email} are {how}."


def _shown(visit: Visit, version: PlanVersion) -> dict[str, Any]:
    earlier = visit.trial.plan_versions.filter(number__lt=version.number).order_by("number")
    # A signer needs every change since the version in force, not only the last draft's.
    compared = earlier.filter(proposal__state="agreed").last() or earlier.last()
    kept = version.proposal.content["carry_over"]
    changes = changes_between(compared, version) if compared else []
    by_id: dict[str | None, list[Change]] = {}
    for made in changes:
        by_id.setdefault(made.change.requirement_id, []).append(made.change)
    rows = matrix(version.plan)
    marked = [(row, by_id.get(row.requirement.id, [])) for row in rows]
    return {
        "version": version,
        "plan": version.plan,
        "proposal": version.proposal,
        "rows": rows,
        "groups": by_stage(marked, lambda one: one[0].requirement.stage, version.plan.stages),
        "mandatory": sum(not row.requirement.informational for row in rows),
        "takes": expected_time(version.plan),
        "analyses": [describe_analysis(one) for one in version.plan.analyses],
        "stages": stage_rows(version.plan),
        "schedules": schedule_rows(version.plan),
        "advice": [
            *before_signing(version.plan, visit.trial.metrics_read),
            *later_checks.departures(visit.trial, version.plan),
        ],
        "payment_warnings": list(payment_warnings(visit.trial, version)),
        "compared": compared,
        "changes": changes,
        "loosened": sum(made.change.effect is Effect.LOOSENED for made in changes),
        "other_changes": list(_other_changes(compared, version)) if compared else [],
        "departed": awaited_in_vain(visit.trial, version.proposal),
        "kept": list(kept),
        "restarted": [name for name in version.plan.stages if name not in kept]
        if visit.trial.plan
        else [],
    }


@trial_page
def plan(visit: Visit, number: int | None = None) -> HttpResponse:
    version = plans.latest_version(visit.trial) if number is None else _version(visit, number)
    if version is None:
        return visit.render("trials/no_plan.html", "plan")
    discussion = comments.discuss(visit, "plan")
    if discussion is None:
        return visit.redirect("plan-version", version.number)
    return visit.render(
        "trials/plan.html",
        "plan",
        **_shown(visit, version),
        versions=visit.trial.plan_versions.select_related("proposal", "author").order_by("-number"),
        **discussion,
    )


@trial_page
def edit_plan(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    latest = plans.latest_version(visit.trial)
    source = latest.source if latest else render_to_string("trials/first_plan.yaml")
    if visit.trial.baseline and not latest:
        source = dump_tree(later_checks.first_plan(visit.trial))
    form = PlanForm(
        initial={"source": source, "after": latest.number if latest else 0}, **posted(visit.request)
    )
    if visit.trial.plan is None:
        del form.fields["carry_over"]
    if form.is_valid():
        answers = form.cleaned_data
        with refusals_shown_on(form, "source"):
            try:
                version = plans.propose_plan(
                    visit.actor,
                    answers["source"],
                    after=answers["after"],
                    carry_over=answers.get("carry_over", False),
                    specification=answers["specification"],
                )
            except plans.Stale:
                form.keep(after=visit.trial.plan_versions.count())
                raise
            unchanged = version == latest
            messages.success(
                visit.request, "Nothing changed." if unchanged else f"Saved as {version}."
            )
            return visit.redirect("plan-version", version.number)
    return visit.render("trials/plan_edit.html", "plan", form=form, latest=latest)


@trial_page
def sign_plan(visit: Visit, number: int) -> HttpResponse:
    visit.actor.require(Role.SIGNATORY)
    version = _version(visit, number)
    form = SignForm(version.proposal, visit.actor, **posted(visit.request))
    if form.submit(partial(plans.sign_plan, visit.actor, version)):
        messages.success(visit.request, f"Your answer on {version} is on record.")
        return visit.redirect("plan-version", number)
    return visit.render("trials/plan_sign.html", "plan", **_shown(visit, version), form=form)


@trial_page
def download_plan(visit: Visit, number: int) -> HttpResponse:
    return attachment(_version(visit, number).source, f"plan-v{number}.yaml")


@trial_page
def specification(visit: Visit, number: int, name: str) -> FileResponse:
    if not (sha256 := _version(visit, number).proposal.content["specification"].get(name)):
        raise Http404
    return stored_attachment(sha256, name)


@trial_page
def artifacts(visit: Visit) -> HttpResponse:
    evaluation = visit.trial.evaluation
    rows = deliveries_of(evaluation) if evaluation else []
    parties = sorted(visit.trial.parties.all(), key=lambda party: party.side != visit.actor.party)
    by_party = [
        (party, [row for row in rows if row.artifact.owner == party.side]) for party in parties
    ]
    return visit.render("trials/artifacts.html", "artifacts", by_party=by_party)
