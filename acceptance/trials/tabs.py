"""A trial's tabs, and the pages under each."""

from collections.abc import Callable
from dataclasses import dataclass

from django.urls import reverse

from acceptance.trials.models import Trial


def _always(trial: Trial) -> bool:
    return True


def _is_scheduled(trial: Trial) -> bool:
    return trial.is_scheduled


def _takes_runs(trial: Trial) -> bool:
    return not trial.is_scheduled


def _is_no_round(trial: Trial) -> bool:
    return trial.parent_id is None


def _takes_a_decision(trial: Trial) -> bool:
    return _takes_runs(trial) and _is_no_round(trial)


def _has_workload(trial: Trial) -> bool:
    return _takes_runs(trial) and trial.plan is not None and trial.plan.plan.has_workload


def _has_burn_in(trial: Trial) -> bool:
    return _takes_runs(trial) and trial.plan is not None and bool(trial.plan.plan.burn_ins)


@dataclass(frozen=True)
class _Page:
    #: What a view gives to `Visit.render`, to say where it belongs.
    key: str
    title: str
    route: str
    is_in: Callable[[Trial], bool] = _always


_TABS = {
    "Verdict": [_Page("overview", "Verdict", "trial")],
    "Plan": [_Page("plan", "Plan", "plan")],
    "Nodes": [
        _Page("nodes", "All servers", "nodes"),
        _Page("fleet", "Fleet comparison", "fleet", lambda trial: trial.has_fleet),
        _Page("packing-list", "Packing list", "packing-list", _takes_a_decision),
        _Page("repairs", "Repairs", "repairs", _takes_runs),
        _Page("agents", "Agents", "agents", _is_no_round),
    ],
    "Evidence": [
        _Page("runs", "Runs", "runs", _takes_runs),
        _Page("artifacts", "Artifacts", "artifacts", _takes_runs),
        _Page("workload", "Workload", "workload", _has_workload),
        _Page("burn-in", "Burn-in", "burn-in", _has_burn_in),
        _Page("rounds", "Rounds", "rounds", _is_scheduled),
        _Page("maintenance", "Maintenance", "maintenance", _is_scheduled),
    ],
    "Sign-off": [
        _Page("decision", "Decision", "decisions", _takes_a_decision),
        _Page("findings", "Findings", "findings"),
    ],
    "Record": [
        _Page("audit", "Audit trail", "trail"),
        _Page("access", "Access", "access", _is_no_round),
    ],
}


@dataclass(frozen=True)
class Link:
    title: str
    url: str
    is_current: bool


@dataclass(frozen=True)
class Navigation:
    tabs: list[Link]
    #: Those of the current tab, if it has several.
    pages: list[Link]


def navigation(trial: Trial, current: str) -> Navigation:
    """A tab opens at its first page."""
    tabs, pages = [], []
    for title, possible in _TABS.items():
        links = [
            Link(page.title, reverse(page.route, args=[trial.id]), page.key == current)
            for page in possible
            if page.is_in(trial)
        ]
        is_current = any(page.key == current for page in possible)
        # Where nothing is signed, "Sign-off" would promise more than the findings behind it.
        is_only_findings = [link.title for link in links] == ["Findings"]
        tabs.append(Link("Findings" if is_only_findings else title, links[0].url, is_current))
        if is_current and len(links) > 1:
            pages = links
    return Navigation(tabs, pages)
