"""A raw file: its lines on a page, and its bytes as a download."""

from django.contrib import messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.trials.access import Visit, as_download, trial_page
from acceptance.trials.models import RunFile
from acceptance.trials.services import files
from acceptance.trials.views.lines import line_of
from acceptance.trials.views.runs import results_by_run, run_named
from evidence.errors import EvidenceError
from evidence.formats import raw_lines

LINES_PER_PAGE = 200


def file_named(visit: Visit, name: str, path: str) -> RunFile:
    return get_object_or_404(run_named(visit, name).files, path=path)


def _line_number(visit: Visit, key: str) -> int:
    text = visit.request.GET.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 12 else 0


@trial_page
def file(visit: Visit, name: str, path: str) -> HttpResponse:
    file = file_named(visit, name, path)
    marked = _line_number(visit, "line")
    first = _line_number(visit, "from") or max(marked - 20, 1)
    result = results_by_run(visit).get(name)
    read = next((own for own in result.files if own.path == path), None) if result else None
    member = visit.request.GET.get("member") or (read.members[0] if read and read.members else None)
    value, redraw = visit.request.GET.get("value", ""), _line_number(visit, "redraw")
    lines, unshown = [], ""
    if file.is_readable_by(visit.actor.party):
        try:
            lines = raw_lines(
                blobs.verified_path(file.sha256),
                first=first,
                count=LINES_PER_PAGE + 1,
                member=member,
            )
        except (EvidenceError, blobs.CorruptBlob) as error:
            unshown = str(error)
    return visit.render(
        "trials/file.html",
        "runs",
        file=file,
        readable=file.is_readable_by(visit.actor.party),
        read=read,
        member=member,
        lines=[
            line_of(number, text, value=value, first=redraw)
            if number == marked
            else line_of(number, text)
            for number, text in lines[:LINES_PER_PAGE]
        ],
        unshown=unshown,
        marked=marked,
        earlier=max(first - LINES_PER_PAGE, 1) if first > 1 else None,
        later=lines[-1][0] if len(lines) > LINES_PER_PAGE else None,
    )


@trial_page
def download(visit: Visit, name: str, path: str) -> FileResponse:
    return as_download(visit.actor, file_named(visit, name, path))


@require_POST
@trial_page
def release(visit: Visit, name: str, path: str) -> HttpResponse:
    if "yes" not in visit.request.POST:
        lead = "The other party can then read it, and it is judged. This cannot be taken back."
        heading = f"Release {file_named(visit, name, path)}?"
        return visit.ask_first(heading, lead, "Release the file", "file", name, path)
    try:
        files.release_file(visit.actor, file_named(visit, name, path))
    except Refused as refusal:
        messages.error(visit.request, str(refusal))
    return visit.redirect("file", name, path)
