"""The matrix from a spreadsheet and back, reference tables, and the cable list."""

import io
from typing import IO

from django.contrib import messages
from django.core import signing
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404

from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import attachment
from acceptance.editor import drafts
from acceptance.editor.forms import CablesForm, MappingForm, ReferenceForm, SheetForm
from acceptance.editor.views import own_draft
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.storing.examining import table_in
from acceptance.trials.storing.tables import SHEETS
from evidence.documents.model import document_from
from evidence.documents.tree import MAX_BYTES
from evidence.plan import cables, spreadsheet
from evidence.plan.sheet_rows import merged
from evidence.plan.system import System


@trial_page
def import_sheet(visit: Visit) -> HttpResponse:
    own_draft(visit)
    request, salt = visit.request, f"sheet {visit.trial.id} {visit.actor.party}"
    if "kept" in request.POST:
        try:
            sha256 = signing.loads(request.POST["kept"], salt=salt, max_age=blobs.FORM_AGE)
        except signing.BadSignature:
            raise Refused("Choose the spreadsheet again.") from None
        return _map(visit, _sheets_in(sha256))
    form = SheetForm(**posted(request))
    if form.is_valid():
        with refusals_shown_on(form, "sheet"):
            sha256 = _stored(form.cleaned_data["sheet"], spreadsheet.MOST_BYTES + 1)
            kept = signing.dumps(sha256, salt=salt)
            mapping = MappingForm(_sheets_in(sha256), initial={"kept": kept})
            return visit.render("editor/columns.html", "plan", form=mapping)
    return visit.render("editor/sheet.html", "plan", form=form)


def _stored(file: IO[bytes], most: int) -> str:
    """`most` is a little past the limit, so that its reader can say that it is too long."""
    return blobs.store(io.BytesIO(file.read(most))).sha256


def _sheets_in(sha256: str) -> list[spreadsheet.Sheet]:
    return SHEETS.validate_json(table_in("sheets", sha256))


def _map(visit: Visit, sheets: list[spreadsheet.Sheet]) -> HttpResponse:
    form = MappingForm(sheets, data=visit.request.POST)
    if form.is_valid():
        with refusals_shown_on(form):
            if not (found := form.requirements()):
                raise Refused("Choose at least one sheet and one of its columns.")
            with drafts.changing(visit.actor) as document:
                document["requirements"], replaced = merged(document["requirements"], found)
                drafts.add_stages_of(document, found)
            news = f"Rows imported: {len(found):,}."
            if replaced:
                news += f" Of those, {replaced:,} replaced one of the same ID."
            messages.success(visit.request, news)
            return visit.redirect("draft")
    return visit.render("editor/columns.html", "plan", form=form)


@trial_page
def import_reference(visit: Visit) -> HttpResponse:
    own_draft(visit)
    form = ReferenceForm(**posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form, "table"):
            name, file = form.cleaned_data["name"], form.cleaned_data["table"]
            table = table_in("reference", _stored(file, 2 * MAX_BYTES + 4)) if file else None
            with drafts.changing(visit.actor) as document:
                tables = document.setdefault("references", {})
                if table:
                    tables[name] = table
                elif not tables.pop(name, None):
                    raise Refused("Choose the file.")
            return visit.redirect("draft")
    return visit.render(
        "trials/short_form.html",
        "plan",
        form=form,
        heading="Add a reference table",
        lead="Its values become part of the plan. A requirement can then be a percentage of them.",
        button="Keep in the draft",
    )


@trial_page
def import_cables(visit: Visit) -> HttpResponse:
    own_draft(visit)
    form = CablesForm(**posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form, "cables"):
            file = form.cleaned_data["cables"]
            text = table_in("cable list", _stored(file, spreadsheet.MOST_BYTES + 1)) if file else ""
            with drafts.changing(visit.actor) as document:
                system = document["system"]
                if text:
                    system["cables"] = text
                    count = len(document_from(System, system).cable_list)
                    messages.success(visit.request, f"Cables in the list: {count:,}.")
                elif not system.pop("cables", None):
                    raise Refused("Choose the file.")
            return visit.redirect("draft")
    return visit.render(
        "trials/short_form.html",
        "plan",
        form=form,
        heading="Give the cable list",
        lead=(
            "It becomes part of the plan, and a requirement on “Cabling” holds each cable "
            "against it. Without a list, like ports must go to like switches."
        ),
        button="Keep in the draft",
    )


def _document(visit: Visit, number: int | None) -> drafts.Document:
    if number is None:
        return own_draft(visit).document
    return get_object_or_404(visit.trial.plan_versions, number=number).plan.as_json()


def _version_words(number: int | None) -> str:
    return f"v{number}" if number else "draft"


@trial_page
def export_sheet(visit: Visit, kind: str, number: int | None = None) -> HttpResponse:
    write = spreadsheet.as_workbook if kind == "xlsx" else spreadsheet.as_csv
    requirements = _document(visit, number)["requirements"]
    return attachment(write(requirements), f"matrix-{_version_words(number)}.{kind}")


@trial_page
def export_cables(visit: Visit, number: int) -> HttpResponse:
    if not (text := _document(visit, number)["system"].get("cables")):
        raise Http404
    return attachment(cables.as_download(text), f"cables-{_version_words(number)}.csv")
