"""The draft as a whole, and one part of it at a time."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.utils.html import escape
from django.views.decorators.http import require_POST

from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.editor import drafts
from acceptance.editor.forms import ItemForm, SaveForm
from acceptance.editor.sections import SECTIONS, sentence
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.later_checks import departures
from acceptance.trials.models import Draft
from acceptance.trials.services import plans
from evidence.documents.model import document_from
from evidence.errors import InvalidDocument
from evidence.formats import known_metrics
from evidence.plan import cells, starters
from evidence.plan.advice import advice, cautions
from evidence.plan.schema import Plan

_LISTS = ("requirements", "artifacts", "analyses", "schedules")
#: The system's form also edits these keys of the plan itself.
_AT_THE_TOP = ("title", "room", "time_box", "retention")


def own_draft(visit: Visit) -> Draft:
    visit.actor.require(Role.ENGINEER)
    if (draft := drafts.draft_of(visit.trial, visit.actor)) is None:
        raise Refused("Your party has no draft. Start one from the Plan page.")
    return draft


@require_POST
@trial_page
def start(visit: Visit) -> HttpResponse:
    choice = visit.request.POST.get("starter", "")
    if choice == "discard":
        drafts.discard(visit.actor)
    else:
        drafts.start(visit.actor, choice if choice in starters.NAMES else None)
    return visit.redirect("draft")


@trial_page
def overview(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    draft, latest = drafts.draft_of(visit.trial, visit.actor), plans.latest_version(visit.trial)
    if draft is None:
        choices = [(name, starters.purpose(name)) for name in starters.NAMES]
        return visit.render("editor/start.html", "plan", starters=choices, latest=latest)
    form = SaveForm(initial={"after": latest.number if latest else 0}, **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            version = drafts.put_forward(visit.actor, **form.cleaned_data)
            messages.success(visit.request, f"Saved as {version}.")
            return visit.redirect("plan-version", version.number)
        form.data = {
            "after": latest.number if latest else 0,
            "carry_over": form.cleaned_data["carry_over"],
        }
    document, warnings, problems = draft.document, [], []
    rows = {
        name: [_row(name, item) for item in _items(document, name)] for name in (*_LISTS, "stages")
    }
    unfinished = sum(bool(row["problems"]) for own in rows.values() for row in own)
    try:
        plan = document_from(Plan, document)
        warnings = [*advice(plan), *cautions(plan), *departures(visit.trial, plan)]
    except InvalidDocument as error:
        problems = [] if unfinished else list(error.problems)
    return visit.render(
        "editor/overview.html",
        "plan",
        form=form,
        draft=draft,
        document=document,
        nodes=cells.to_text("nodes", document["system"].get("nodes")),
        rows=rows,
        unfinished=unfinished,
        problems=problems,
        cautions=warnings,
        overtaken=latest if latest and latest.number != draft.after else None,
    )


def _row(section: str, item: dict[str, Any]) -> dict[str, Any]:
    blanks = [
        key.replace("_", " ")
        for key, value in (item | (item.get("frozen") or {})).items()
        if value is None
    ]
    problems = [f"To fill in: {', '.join(blanks)}."] if blanks else SECTIONS[section].problems(item)
    words = sentence(item) if section == "requirements" and not problems else ""
    return {
        "item": item,
        "stage": cells.to_text("stage", item.get("stage")),
        "problems": problems,
        "sentence": words,
    }


def _items(document: drafts.Document, section: str) -> list[dict[str, Any]]:
    if section == "stages":
        return [{"name": name, **(stage or {})} for name, stage in document["stages"].items()]
    if section == "system":
        return [document["system"] | {key: document[key] for key in _AT_THE_TOP if key in document}]
    return list(document.get(section) or ()) if section in _LISTS else [document.get(section) or {}]


def _put(document: drafts.Document, section: str, place: int, item: dict[str, Any] | None) -> None:
    """None removes it."""
    items = _items(document, section)
    if section == "stages" and item:
        if any(one["name"] == item["name"] for n, one in enumerate(items) if n != place):
            raise Refused(f"There is already a stage {item['name']}.")
        if place < len(items):
            drafts.rename_stage(document, items[place]["name"], item["name"])
    items[place : place + 1] = [] if item is None else [item]
    if section == "stages":
        document["stages"] = {
            one["name"]: {k: v for k, v in one.items() if k != "name"} for one in items
        }
    elif section in _LISTS:
        document[section] = items
    elif item is not None:
        for key in _AT_THE_TOP if section == "system" else ():
            document.pop(key, None)
            document |= {key: item[key]} if key in item else {}
        document[section] = {k: v for k, v in item.items() if k not in _AT_THE_TOP}


@trial_page
def edit(visit: Visit, section: str, place: int | None = None) -> HttpResponse:
    document, request = own_draft(visit).document, visit.request
    items = _items(document, section) if section in SECTIONS else []
    if section not in SECTIONS or (place is None and section in ("system", "signing")):
        raise Http404
    if place is not None and place >= len(items) and request.method != "POST":
        raise Http404
    item = items[place] if place is not None and place < len(items) else {}
    form = ItemForm(SECTIONS[section], item, drafts.revision(item), **posted(request))
    if "HX-Request" in request.headers:
        return HttpResponse(escape(_read_back(form)))
    removing = "remove" in request.POST
    if form.is_valid() or removing:
        with refusals_shown_on(form):
            with drafts.changing(visit.actor) as fresh:
                now = _items(fresh, section)
                at = len(now) if place is None else place
                if drafts.revision(now[at] if at < len(now) else {}) != request.POST.get(
                    "revision"
                ):
                    raise Refused(
                        "A colleague changed this meanwhile. Saving again replaces their change."
                    )
                _put(fresh, section, at, None if removing else form.item)
            return visit.redirect("draft")
        form.data = {**request.POST.dict(), "revision": drafts.revision(item)}
    return visit.render(
        "editor/item.html",
        "plan",
        form=form,
        noun=SECTIONS[section].noun,
        can_remove=place is not None and section not in ("system", "signing"),
        is_new=place is None,
        stages=[*document["stages"], "all"],
        metrics=known_metrics().items() if section == "requirements" else (),
        sentence=_row(section, item)["sentence"] if item and not form.is_bound else "",
    )


def _read_back(form: ItemForm) -> str:
    if form.is_valid():
        return sentence(form.item)
    name, errors = next(iter(form.errors.items()))
    return f"Not whole yet. {f'{form[name].label}: ' if name in form.fields else ''}{errors[0]}"
