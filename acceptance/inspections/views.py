"""An organisation's inspections, one answer, its files, and the way on to a trial."""

import uuid

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from acceptance.accounts import services as accounts
from acceptance.accounts.actors import Actor, signed_in
from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on, secret_for
from acceptance.common.views import absolute_url, ask_first, page_of
from acceptance.inspections import downloads, services, showing
from acceptance.inspections.access import inspection_page, member_of
from acceptance.inspections.forms import AS_FOUND, CorrectionForm, InspectionTrialForm
from acceptance.inspections.models import Inspection
from acceptance.jobs import services as jobs
from acceptance.trials.forms import TokenForm
from acceptance.trials.models import Side
from acceptance.trials.services.trials import known_partners
from acceptance.trials.storing.upload_forms import FilesForm
from acceptance.trials.views.lines import lines_asked
from evidence.formats.limits import DELIVERY_BYTES


def inspections(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponse:
    member = member_of(organisation_id, signed_in(request))
    if request.method == "POST":
        member.require(Role.ENGINEER)
    form = FilesForm(member, DELIVERY_BYTES, **posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            inspection, is_new = services.start(member, form.uploads)
            if not is_new and inspection.is_answered:
                messages.success(request, "These files were inspected before. Here is the answer.")
            return redirect(inspection.url)
    page = page_of(request, member.organisation.inspections.all(), 50)
    return render(request, "inspections/index.html", {"actor": member, "form": form, "page": page})


@require_safe
@inspection_page
def answer(request: HttpRequest, member: Actor, inspection: Inspection) -> HttpResponse:
    context = {"actor": member, "inspection": inspection}
    if inspection.is_inspecting or inspection.trial_request:
        trouble = jobs.trouble_with(inspection.id)
        return render(request, "inspections/working.html", {**context, "trouble": trouble})
    if "HX-Request" in request.headers:
        # The page that showed the progress.
        url = reverse("trial", args=[inspection.trial_id]) if inspection.trial_id else request.path
        return HttpResponse(status=204, headers={"HX-Redirect": url})
    if inspection.refusal:
        return render(request, "inspections/refused.html", context)
    found = inspection.answer
    page = page_of(request, showing.node_rows(found))
    shown = showing.shown(found, inspection.file_counts(), inspection.files_to_look_at())
    return render(
        request, "inspections/inspection.html", {**context, **shown, "page": page, "rows": page}
    )


@require_safe
@inspection_page
def files(request: HttpRequest, member: Actor, inspection: Inspection) -> HttpResponse:
    rows, sought = inspection.files, request.GET.get("q", "").replace("\0", "").strip()
    if (group := request.GET.get("group", "")) in list(showing.Group):
        rows = rows.filter(group=group)
    if sought:
        rows = rows.filter(Q(path__icontains=sought) | Q(nodes__icontains=sought))
    page = page_of(request, rows)
    context = {
        **{"inspection": inspection, "page": page, "sought": sought},
        **{"groups": list(showing.Group), "chosen": group},
        "file_rows": [showing.file_row(row.delivered) for row in page],
    }
    return render(request, "inspections/files.html", context)


@inspection_page
def file(request: HttpRequest, member: Actor, inspection: Inspection) -> HttpResponse:
    """Its path is in the query, since a browser would rewrite some paths that an archive allows."""
    asked = request.GET.get("path", "").replace("\0", "")
    row = services.file_at(inspection, asked)
    path, nodes, sheet = row.path, row.delivered.nodes, asked[len(row.path) + 1 :]
    form = CorrectionForm(
        list(inspection.answer.nodes),
        path in inspection.corrections,
        initial={"node": nodes[0] if len(nodes) == 1 else ""},
        **posted(request),
    )
    if form.is_valid():
        with refusals_shown_on(form):
            if form.chosen == AS_FOUND:
                services.take_back(member, inspection.id, path)
            else:
                services.correct(member, inspection.id, path, form.chosen)
            return redirect(inspection.url)
    context = {"actor": member, "inspection": inspection, "form": form}
    context |= showing.file_row(row.delivered) | lines_asked(request, row.sha256, sheet)
    return render(request, "inspections/file.html", context | {"is_kept": bool(row.sha256)})


@require_safe
@inspection_page
def punch_list(request: HttpRequest, member: Actor, inspection: Inspection) -> HttpResponse:
    return downloads.as_punch_list(inspection)


@require_safe
@inspection_page
def page_alone(request: HttpRequest, member: Actor, inspection: Inspection) -> HttpResponse:
    return downloads.as_page(inspection)


@inspection_page
def make_trial(request: HttpRequest, member: Actor, inspection: Inspection) -> HttpResponse:
    member.require(Role.ENGINEER)
    if inspection.trial_id:
        return redirect("trial", inspection.trial_id)
    if inspection.trial_request or not inspection.is_answered:
        return redirect(inspection.url)
    partners = {str(one.id): one for one in known_partners(member.organisation)}
    form = InspectionTrialForm(
        member.user.memberships.get(organisation=member.organisation),
        list(partners.values()),
        initial={"seen": inspection.revision, "title": f"Acceptance of {inspection}"[:200]},
        **posted(request),
    )
    if form.is_valid():
        with refusals_shown_on(form):
            answers = form.cleaned_data
            answers |= {"side": Side(answers["side"]), "partner": partners.get(answers["partner"])}
            services.ask_for_trial(member, inspection.id, **answers)
            return redirect(inspection.url)
    unplaced = inspection.file_counts()[showing.Group.UNPLACED]
    context = {"inspection": inspection, "form": form, "unplaced": unplaced}
    obstacle = services.obstacle_to_trial(inspection)
    return render(request, "inspections/make_trial.html", {**context, "obstacle": obstacle})


@require_POST
@inspection_page
def delete(request: HttpRequest, member: Actor, inspection: Inspection) -> HttpResponse:
    member.require(Role.ENGINEER)
    if "yes" not in request.POST:
        lead = "Its answer and corrections go at once, and its files within three weeks."
        if inspection.trial_id:
            lead += " The trial that it became stays, with its own evidence."
        heading = f"Delete the inspection of {inspection}?"
        return ask_first(request, heading, lead, "Delete the inspection", inspection.url)
    services.delete(member, inspection.id)
    messages.success(request, f"The inspection of {inspection} is deleted.")
    return redirect("home")


def tokens(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponse:
    member = member_of(organisation_id, signed_in(request))
    form, secret = TokenForm(**posted(request)), None
    if form.is_valid():
        with refusals_shown_on(form):
            name = form.cleaned_data["name"]
            secret, form = accounts.issue_token(member, name, secret_for(request)), TokenForm()
    own = member.organisation.tokens.filter(scope=member.scope).select_related("user")
    context = {
        **{"actor": member, "form": form, "secret": secret, "tokens": own.order_by("created_at")},
        "api_url": absolute_url(request, reverse("api-inspections", args=[member.scope])),
    }
    return render(request, "inspections/tokens.html", context)


@require_POST
def revoke_token(
    request: HttpRequest, organisation_id: uuid.UUID, token_id: uuid.UUID
) -> HttpResponse:
    member = member_of(organisation_id, signed_in(request))
    member.require(Role.ENGINEER)
    token = get_object_or_404(member.organisation.tokens, scope=member.scope, id=token_id)
    back = reverse("inspection-tokens", args=[member.scope])
    if "yes" not in request.POST:
        heading, lead = f"Revoke the token “{token}”?", "Whatever uses it is shut out at once."
        return ask_first(request, heading, lead, "Revoke the token", back)
    accounts.revoke_token(member, token_id)
    return redirect(back)
