"""Starting a draft, and the form for one part of it."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.utils.html import escape
from django.views.decorators.http import require_POST

from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.editor import drafts
from acceptance.editor.forms import ItemForm, ProfileForm
from acceptance.editor.items import SINGLE, Item, change, items_of, name_of, place_of
from acceptance.editor.names import choices, name_for_stage
from acceptance.editor.sections import SECTIONS, sentence
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.models import Draft
from acceptance.trials.services import plans
from evidence.documents.tree import load_tree
from evidence.errors import InvalidDocument
from evidence.plan import starters, wording
from evidence.plan.sheet_rows import UNSETTLED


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
                return choices_of_start(visit, form)
            drafts.start(visit.actor, form.plan())
        elif choice in starters.NAMES:
            drafts.start(visit.actor, load_tree(starters.source(choice)).root)
        else:
            drafts.start(visit.actor, None)
    except drafts.Overtaken as refusal:
        messages.error(visit.request, str(refusal))
    return visit.redirect("draft")


def choices_of_start(visit: Visit, form: ProfileForm) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    return visit.render(
        "editor/start.html",
        "plan",
        form=form,
        starters=[(name, starters.purpose(name)) for name in starters.NAMES],
        latest=plans.latest_version(visit.trial),
    )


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
    form = ItemForm(SECTIONS[section], item, now, document["stages"], **posted(request))
    if "HX-Request" in request.headers:
        return HttpResponse(escape(_read_back(form)))
    can_remove = section not in SINGLE
    removing = can_remove and "remove" in request.POST
    if form.is_valid() or removing:
        with refusals_shown_on(form):
            with drafts.changing(visit.actor) as fresh:
                change(fresh, section, opened_as, revision, None if removing else form.item)
            return _back_to(visit, section, None if removing else place)
        form.data = request.POST.dict() | now
    return visit.render(
        "editor/item.html",
        "plan",
        form=form,
        noun=SECTIONS[section].noun,
        can_remove=can_remove and place is not None,
        is_new=place is None,
        stages=[*(name_for_stage(one, document["stages"]) for one in document["stages"]), "all"],
        metrics=choices() if section == "requirements" else (),
        sentence=_as_it_stands(item) if section == "requirements" and not form.is_bound else "",
        unsettled=[(wording.key_name(key), text) for key, text in item.get(UNSETTLED, {}).items()],
    )


def _back_to(visit: Visit, section: str, place: int | None) -> HttpResponse:
    response = visit.redirect("draft")
    if section == "requirements" and place is not None:
        response["Location"] += f"#row-{place}"
    return response


def _as_it_stands(item: Item) -> str:
    try:
        return sentence(item)
    except InvalidDocument:
        return wording.describe_typed(item)


def _read_back(form: ItemForm) -> str:
    if form.is_valid():
        return sentence(form.item)
    name, errors = next(iter(form.errors.items()))
    return f"Not whole yet. {f'{form[name].label}: ' if name in form.fields else ''}{errors[0]}"
