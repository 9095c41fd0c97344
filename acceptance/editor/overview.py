"""The draft's page: its table of requirements, its other parts, and saving it as a version."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.utils.http import url_has_allowed_host_and_scheme

from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.common.forms import refusals_shown_on
from acceptance.editor import drafts, plain_errors, table, table_edits
from acceptance.editor.agreed import changes_from
from acceptance.editor.forms import ProfileForm, SaveForm
from acceptance.editor.items import LISTS, items_of, stages_in
from acceptance.editor.sections import LABELS, SECTIONS
from acceptance.editor.table_edits import RowEdit
from acceptance.editor.views import choices_of_start
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.later_checks import departures
from acceptance.trials.models import Draft, Side
from acceptance.trials.rivals import Text, mentions, texts_in
from acceptance.trials.services import plans
from evidence.documents.model import document_from
from evidence.errors import InvalidDocument
from evidence.plan import cells, wording
from evidence.plan.advice import before_signing, expected_time
from evidence.plan.differences import Change
from evidence.plan.loosening import Effect
from evidence.plan.obstacles import obstacles
from evidence.plan.schema import Plan

#: These keys hold the schema's own words, or what the page reads back anyway.
_NO_FREE_TEXT = (
    *("type", "version", "id", "stage", "each", "statistic", "source", "owner", "informational"),
    *cells.BOUNDS,
)


@trial_page
def overview(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    posted = visit.request.POST
    edits = table_edits.edits_in(posted.getlist("row"), posted.dict())
    if drafts.draft_of(visit.trial, visit.actor) is None:
        return _begin_again(visit, edits) if edits else choices_of_start(visit, ProfileForm())
    if visit.request.method != "POST":
        return _page(visit)
    answered = None
    try:
        if edits or "answer" in posted:
            answered = table_edits.save(visit.actor, edits, posted.get("answer", ""))
    except Refused as refusal:
        return _page(visit, edits, refusal=str(refusal))
    if "next" in posted or "answer" in posted:
        return _go_on(visit, edits, answered)
    return _save_as_a_version(visit)


def _begin_again(visit: Visit, edits: list[RowEdit]) -> HttpResponse:
    """What was typed needs a draft to be shown in."""
    drafts.start(visit.actor, None)
    refusal = (
        "A colleague saved the draft as a version, or discarded it. This is a new one, with what "
        "you typed. Look it over and save again."
    )
    return _page(visit, edits, refusal=refusal)


def _go_on(visit: Visit, edits: list[RowEdit], answered: int | None) -> HttpResponse:
    request = visit.request
    target = request.POST.get("next", "")
    if edits:
        rows = f"{len(edits):,} row{pluralize(len(edits))}"
        messages.success(request, f"Your changes to {rows} are in the draft.")
    elif not target and answered is None:
        messages.success(request, "Nothing changed.")
    if target.startswith("/") and url_has_allowed_host_and_scheme(target, allowed_hosts=None):
        return redirect(target)
    place = edits[-1].place if edits and answered is None else answered
    return redirect(request.get_full_path() + ("" if place is None else f"#row-{place}"))


def _save_as_a_version(visit: Visit) -> HttpResponse:
    form, latest = SaveForm(visit.request.POST), plans.latest_version(visit.trial)
    if form.is_valid():
        with refusals_shown_on(form):
            try:
                version = drafts.put_forward(visit.actor, **form.cleaned_data)
            except InvalidDocument as error:
                raise Refused("\n".join(_in_words(error))) from None
            news = "Nothing changed." if version == latest else f"Saved as {version}."
            messages.success(visit.request, news)
            return visit.redirect("plan-version", version.number)
        form.data = {
            "after": latest.number if latest else 0,
            "carry_over": form.cleaned_data["carry_over"],
        }
    return _page(visit, form=form)


def _in_words(error: InvalidDocument) -> list[str]:
    return [plain_errors.with_place(problem, LABELS) for problem in error.problems]


def _page(
    visit: Visit,
    edits: list[RowEdit] | None = None,
    *,
    refusal: str = "",
    form: SaveForm | None = None,
) -> HttpResponse:
    """`edits` are those that could not be saved."""
    draft, latest = drafts.draft_of(visit.trial, visit.actor), plans.latest_version(visit.trial)
    if draft is None:
        return choices_of_start(visit, ProfileForm())
    document, posted, edits = draft.document, visit.request.POST, edits or []
    if form is None:
        initial = {"after": posted.get("after", latest.number if latest else 0)}
        form = SaveForm(initial=initial | {"carry_over": "carry_over" in posted or not posted})
    table_edits.find_rows(document, edits)
    rows = table.rows_of(document, edits)
    parts = {
        name: [_part(name, item) for item in items_of(document, name)]
        for name in (*LISTS, "stages")
        if name != "requirements"
    }
    unfinished = sum(row.rule is None for row in rows)
    unfinished += sum(bool(part["problems"]) for own in parts.values() for part in own)
    plan, problems = None, []
    try:
        plan = None if unfinished else document_from(Plan, document)
    except InvalidDocument as error:
        problems = _in_words(error)
    forbidden = _why_forbidden(visit, plan) if plan and not form.errors else ""
    return visit.render(
        "editor/overview.html",
        "plan",
        form=form,
        draft=draft,
        document=document,
        nodes=cells.to_text("nodes", document["system"].get("nodes")),
        parts=parts,
        revision=drafts.revision(document),
        unfinished=unfinished,
        problems=problems,
        forbidden=forbidden,
        is_held_up=bool(unfinished or problems or forbidden or form.errors),
        cautions=[*before_signing(plan), *departures(visit.trial, plan)] if plan else [],
        is_unpassable=bool(plan and obstacles(plan)),
        takes=expected_time(plan) if plan else "",
        overtaken=latest if latest and latest.number != draft.after else None,
        refusal=refusal,
        **_changes(visit, plan, rows),
        **_table(visit, document, rows, edits),
        **_texts(visit, draft),
    )


def _why_forbidden(visit: Visit, plan: Plan) -> str:
    try:
        plans.check_fits(visit.trial, plan)
    except Refused as refusal:
        return str(refusal)
    return ""


def _table(
    visit: Visit, document: drafts.Document, rows: list[table.Row], edits: list[RowEdit]
) -> dict[str, Any]:
    page = Paginator(rows, table.ROWS_ON_A_PAGE).get_page(visit.request.GET.get("page"))
    on_the_page = {row.place for row in page}
    open_rows = [(at, row) for at, row in enumerate(rows) if row.rule is None]
    first_open = ""
    for at, row in open_rows[:1]:
        number = at // table.ROWS_ON_A_PAGE + 1
        first_open = ("" if number == page.number else f"?page={number}") + f"#row-{row.place}"
    return {
        "page": page,
        "rows": rows,
        "groups": table.grouped(document, [r for r in rows if r.place in on_the_page or r.edit]),
        "first_open": first_open,
        "unclear": sum(bool(row.questions) for row in rows),
        "is_unsaved": bool(edits),
        "mistakes": [(row, one) for row in rows if row.edit for one in row.fields if one.error],
        "gone": [
            (edit.id, ", ".join(filter(None, edit.typed.values())))
            for edit in edits
            if edit.place is None
        ],
    }


def _changes(visit: Visit, plan: Plan | None, rows: list[table.Row]) -> dict[str, Any]:
    """Marks the rows too."""
    changes: list[Change] = []
    by_id = {row.id: row for row in rows}
    if agreed := visit.trial.plan:
        changes = changes_from(agreed.plan, plan, {name: row.rule for name, row in by_id.items()})
    for change in changes:
        if change.requirement_id in by_id:
            by_id[change.requirement_id].changes.append(change)
    return {"changes": changes, "loosened": sum(one.effect is Effect.LOOSENED for one in changes)}


def _texts(visit: Visit, draft: Draft) -> dict[str, Any]:
    texts = [*texts_in(draft.document), *texts_in({"a file's name": [*draft.files]})]
    return {
        "mentions": [
            one._replace(place=_place_in_words(one.place))
            for one in mentions(visit.actor, visit.trial, texts)
        ],
        "texts": [
            Text(_place_in_words(text.place), text.words) for text in texts if _is_free(text)
        ],
        "is_a_copy": visit.actor.party == Side.CUSTOMER and hasattr(visit.trial, "offer"),
    }


def _place_in_words(place: str) -> str:
    return plain_errors.place_in_words(place.split(" › "), {})


def _is_free(text: Text) -> bool:
    """A note is, even under a heading such as "owner"."""
    return bool(text.words) and (text.key not in _NO_FREE_TEXT or " › notes › " in text.place)


def _part(section: str, item: dict[str, Any]) -> dict[str, Any]:
    return {
        "item": item,
        "kind": wording.ANALYSES.get(str(item.get("kind")), item.get("kind")),
        "nodes": cells.to_text("nodes", item.get("nodes")),
        "stages": wording.describe_stages(stages_in(item)),
        "problems": SECTIONS[section].still_to_do(item),
    }
