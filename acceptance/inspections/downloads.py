"""An inspection's answer as files to pass on."""

from django.http import HttpResponse

from acceptance.common.errors import Refused
from acceptance.common.views import attachment
from acceptance.inspections.models import Inspection
from acceptance.inspections.showing import page_with
from evidence.inspection.answer import Answer
from evidence.inspection.punch_list import punch_list


def current_answer(inspection: Inspection) -> Answer:
    if not inspection.is_answered:
        raise Refused(inspection.refusal or "The files are still being inspected.")
    return inspection.answer


def as_punch_list(inspection: Inspection) -> HttpResponse:
    return attachment(punch_list(current_answer(inspection)), "punch-list.xlsx")


def as_page(inspection: Inspection) -> HttpResponse:
    files = inspection.file_counts(), inspection.files_to_look_at()
    page = page_with(inspection.title, current_answer(inspection), *files)
    return attachment(page, "inspection.html")
