import shlex

from django.contrib.auth.decorators import login_not_required
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_POST

from acceptance.common.views import absolute_url, attachment, page_of, stored_attachment
from acceptance.nodes import download, presence
from acceptance.nodes.models import Original
from acceptance.nodes.services import enrolment
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.storing.embargoes import Embargoes

_PARTS_SHOWN_LIVE, _NODES_ON_A_PAGE = 16, 25
_GPU_TELEMETRY = "telemetry/gpu-001.csv.gz"


@login_not_required
def agent_file(request: HttpRequest) -> HttpResponse:
    return attachment(download.zipapp(), download.NAME)


@login_not_required
def agent_checksum(request: HttpRequest) -> HttpResponse:
    return HttpResponse(f"{download.checksum()}  {download.NAME}\n", content_type="text/plain")


@trial_page
def agents(visit: Visit) -> HttpResponse:
    request, plan = visit.request, visit.trial.plan
    code = enrolment.issue_code(visit.actor) if request.method == "POST" else None
    silent = presence.silent_nodes(visit.trial)
    troubled = silent | presence.nodes_missing_runs(visit.trial)
    nodes = set(visit.trial.agents.values_list("node", flat=True))
    ordered = sorted(nodes, key=lambda node: (node not in troubled, node))
    page = page_of(request, ordered, _NODES_ON_A_PAGE)
    enrolled = set(map(plan.plan.host_names.find, nodes)) if plan else set()
    return visit.render(
        "nodes/agents.html",
        "agents",
        line=code and _line(request, code, "run-plan" if plan else "doctor"),
        cluster_line=code and plan and _line(request, code, "fan-out --via ssh"),
        checksum=download.checksum(),
        has_codes=enrolment.open_codes(visit.actor).exists(),
        page=page,
        rows=presence.presences(visit.trial, set(page).__contains__),
        silent=sorted(silent),
        absent=[n for n in plan.plan.system.nodes.names if n not in enrolled] if plan else [],
    )


def _line(request: HttpRequest, code: str, command: str) -> str:
    portal, agent = absolute_url(request, "/").rstrip("/"), f"python3 {download.NAME}"
    steps = [
        shlex.join(["curl", "-fsSO", absolute_url(request, reverse("agent-file"))]),
        f"echo '{download.checksum()}  {download.NAME}' | sha256sum -c",
        f"{agent} enrol {shlex.quote(portal)} {code}",
        f"{agent} {command}",
    ]
    return " && ".join(steps)


@require_POST
@trial_page
def withdraw_codes(visit: Visit) -> HttpResponse:
    enrolment.withdraw_codes(visit.actor)
    return visit.redirect("agents")


@trial_page
def signed_plan(visit: Visit) -> HttpResponse:
    if visit.trial.plan is None:
        raise Http404
    return attachment(visit.trial.plan.document.encode(), "signed-plan.json")


@trial_page
def recording(visit: Visit, name: str) -> HttpResponse:
    run = get_object_or_404(visit.trial.runs, name=name, by_agents=True)
    parts = sorted(run.parts.prefetch_related("originals"), key=lambda part: not part.is_silent)
    is_own = run.party == visit.actor.party
    hidden = not is_own and Embargoes(visit.trial, run, run.party).on_names(_GPU_TELEMETRY)
    shown = parts[:_PARTS_SHOWN_LIVE]
    response = visit.render(
        "nodes/recording.html" if "HX-Request" in visit.request.headers else "nodes/run.html",
        "runs",
        run=run,
        is_own=is_own,
        parts=[(part, [] if hidden else list(presence.live_rows(part))) for part in shown],
        more=len(parts) - len(shown),
        awaited=sorted(set(parts[0].opening.parts) - {part.node for part in parts}),
    )
    if "HX-Request" in visit.request.headers and not run.is_running:
        response.status_code = 286  # tells htmx to stop asking
    return response


@trial_page
def original(visit: Visit, name: str, number: int) -> FileResponse:
    own = Original.objects.filter(part__run__trial=visit.trial, part__run__party=visit.actor.party)
    file = get_object_or_404(own, part__run__name=name, id=number)
    return stored_attachment(file.sha256, file.path.rpartition("/")[2])
