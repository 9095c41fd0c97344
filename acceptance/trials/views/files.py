"""A raw file: its lines on a page, and its bytes as a download."""

from django.contrib import messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from acceptance.common.errors import Refused
from acceptance.trials.access import Visit, as_download, trial_page
from acceptance.trials.models import RunFile
from acceptance.trials.storing import files
from acceptance.trials.views.lines import lines_asked
from acceptance.trials.views.runs import result_of, run_named


def file_named(visit: Visit, name: str, path: str) -> RunFile:
    return get_object_or_404(run_named(visit, name).files, path=path)


@trial_page
def file(visit: Visit, name: str, path: str) -> HttpResponse:
    file = file_named(visit, name, path)
    result = result_of(visit, name)
    read = next((own for own in result.files if own.path == path), None) if result else None
    member = visit.request.GET.get("member") or (read.members[0] if read and read.members else None)
    readable = file.is_readable_by(visit.actor.party)
    return visit.render(
        "trials/file.html",
        "runs",
        file=file,
        readable=readable,
        read=read,
        member=member,
        **lines_asked(visit.request, file.sha256 if readable else None, member),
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
