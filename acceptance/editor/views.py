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
from acceptance.editor.forms import ItemForm, ProfileForm, SaveForm
from acceptance.editor.items import LISTS, SINGLE, change, items_of, name_of, place_of
from acceptance.editor.sections import SECTIONS, sentence
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.later_checks import departures
from acceptance.trials.models import Draft, Side
from acceptance.trials.rivals import Text, mentions, texts_in
from acceptance.trials.services import plans
from evidence.documents.model import document_from
from evidence.documents.tree import load_tree
from evidence.errors import InvalidDocument
from evidence.metrics import METRICS
from evidence.plan import cells, starters, wording
from evidence.plan.advice import before_signing, expected_time
from evidence.plan.obstacles import obstacles
from evidence.plan.questions import questions, stages_by_metric
from evidence.plan.schema import Plan
from evidence.plan.sheet_rows import UNSETTLED

#: These keys hold the schema's own words, or what the page reads back anyway.
_NO_FREE_TEXT = (
    *("type", "version", "id", "stage", "each", "statistic", "source", "owner", "informational"),
    *cells.BOUNDS,
)


def own_draft(visit: Visit) -> Draft:
    visit.actor.require(Role.ENGINEER)
    if (draft := drafts.draft_of(visit.trial, visit.actor)) is None:
        raise Refused("Your party has no draft. Start one from the Plan page.")
    return draft


@require_POST
@trial_page
def start(visit: Visit) -> HttpResponse:
    choice = visit.request.POST.get("starter", "")
    try:
        if choice == "discard":
            drafts.discard(visit.actor, visit.request.POST.get("revision", ""))
        elif choice == "profile":
            if not (form := ProfileForm(visit.request.POST)).is_valid():
                return _choices(visit, form)
            drafts.start(visit.actor, form.plan())
        elif choice in starters.NAMES:
            drafts.start(visit.actor, load_tree(starters.source(choice)).root)
        else:
            drafts.start(visit.actor, None)
    except drafts.Overtaken as refusal:
        messages.error(visit.request, str(refusal))
    return visit.redirect("draft")


def _choices(visit: Visit, form: ProfileForm) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    return visit.render(
        "editor/start.html",
        "plan",
        form=form,
        starters=[(name, starters.purpose(name)) for name in starters.NAMES],
        latest=plans.latest_version(visit.trial),
    )


@trial_page
def overview(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    draft, latest = drafts.draft_of(visit.trial, visit.actor), plans.latest_version(visit.trial)
    if draft is None:
        return _choices(visit, ProfileForm())
    form = SaveForm(initial={"after": latest.number if latest else 0}, **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            version = drafts.put_forward(visit.actor, **form.cleaned_data)
            news = "Nothing changed." if version == latest else f"Saved as {version}."
            messages.success(visit.request, news)
            return visit.redirect("plan-version", version.number)
        form.data = {
            "after": latest.number if latest else 0,
            "carry_over": form.cleaned_data["carry_over"],
        }
    document, warnings, problems, is_unpassable = draft.document, [], [], False
    takes = ""
    stages = stages_by_metric(document["requirements"])
    rows = {
        name: [_row(name, item, stages) for item in items_of(document, name)]
        for name in (*LISTS, "stages")
    }
    unfinished = sum(row["is_unfinished"] for own in rows.values() for row in own)
    texts = [*texts_in(document), *texts_in({"a file's name": [*draft.files]})]
    try:
        plan = document_from(Plan, document)
        warnings = [*before_signing(plan), *departures(visit.trial, plan)]
        is_unpassable, takes = bool(obstacles(plan)), expected_time(plan)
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
        revision=drafts.revision(document),
        mentions=mentions(visit.actor, visit.trial, texts),
        texts=[text for text in texts if _is_free(text)],
        unclear=[n for n, row in enumerate(rows["requirements"]) if row["questions"]],
        is_a_copy=visit.actor.party == Side.CUSTOMER and hasattr(visit.trial, "offer"),
        unfinished=unfinished,
        problems=problems,
        cautions=warnings,
        is_unpassable=is_unpassable,
        takes=takes,
        overtaken=latest if latest and latest.number != draft.after else None,
    )


def _is_free(text: Text) -> bool:
    """A note is, even under a heading such as "owner"."""
    return bool(text.words) and (text.key not in _NO_FREE_TEXT or " › notes › " in text.place)


def _row(section: str, item: dict[str, Any], stages: dict[str, list[str]]) -> dict[str, Any]:
    blanks = [
        key.replace("_", " ")
        for key, value in (item | (item.get("frozen") or {})).items()
        if value is None
    ]
    asked = list(questions(item, stages)) if section == "requirements" and not blanks else []
    problems = [] if asked or blanks else SECTIONS[section].problems(item)
    if blanks:
        problems = [f"To fill in: {', '.join(blanks)}."]
    words = ""
    if section == "requirements" and not problems:
        words = wording.describe_typed(item) if asked else sentence(item)
    return {
        "item": item,
        "title": item.get("title") or wording.metric_title(item.get("metric") or ""),
        "notes": list((item.get("notes") or {}).items()),
        "is_unfinished": bool(problems or asked),
        "revision": drafts.revision(item),
        "questions": [
            (one.words, [(answer.words, drafts.revision(answer.item)) for answer in one.answers])
            for one in asked
        ],
        "stage": cells.to_text("stage", item.get("stage")),
        "problems": problems,
        "sentence": words,
    }


@trial_page
def edit(visit: Visit, section: str, place: int | None = None) -> HttpResponse:
    document, request = own_draft(visit).document, visit.request
    if section not in SECTIONS or (place is None and section in SINGLE):
        raise Http404
    items = items_of(document, section)
    opened_as, revision = request.POST.get("opened_as", ""), request.POST.get("revision", "")
    if section in SINGLE:
        opened_as = section
    if request.method == "POST":
        place = place_of(document, section, opened_as, revision)
    elif place is not None and place >= len(items):
        raise Http404
    item = {} if place is None else items[place]
    now = {
        "opened_as": "" if place is None else name_of(section, item),
        "revision": "" if place is None else drafts.revision(item),
    }
    form = ItemForm(SECTIONS[section], item, now, **posted(request))
    if "HX-Request" in request.headers:
        return HttpResponse(escape(_read_back(form)))
    can_remove = section not in SINGLE
    removing = can_remove and "remove" in request.POST
    if form.is_valid() or removing:
        with refusals_shown_on(form):
            with drafts.changing(visit.actor) as fresh:
                change(fresh, section, opened_as, revision, None if removing else form.item)
            return visit.redirect("draft")
        form.data = request.POST.dict() | now
    return visit.render(
        "editor/item.html",
        "plan",
        form=form,
        noun=SECTIONS[section].noun,
        can_remove=can_remove and place is not None,
        is_new=place is None,
        stages=[*document["stages"], "all"],
        metrics=[
            (one.name, f"{one.title}: {one.description}".replace("`", ""))
            for one in METRICS.values()
        ]
        if section == "requirements"
        else (),
        sentence=_row(section, item, {})["sentence"] if item and not form.is_bound else "",
        unsettled=[(wording.key_name(key), text) for key, text in item.get(UNSETTLED, {}).items()],
    )


def _read_back(form: ItemForm) -> str:
    if form.is_valid():
        return sentence(form.item)
    name, errors = next(iter(form.errors.items()))
    return f"Not whole yet. {f'{form[name].label}: ' if name in form.fields else ''}{errors[0]}"
