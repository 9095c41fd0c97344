"""What people are shown of each agent, and of a part while it runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from acceptance.nodes.models import Agent, Part
from acceptance.trials.models import Trial
from evidence.runs.recording import not_here

LIVE = {"temperature": "°C", "power": "W", "sm_clock": "MHz", "utilization": "%"}
_WIDTH, _HEIGHT = 90, 20


@dataclass(frozen=True)
class Presence:
    agent: Agent
    #: The runs that it is recording, and whether it has fallen silent in each.
    recording: dict[str, bool]
    runs: int
    #: Runs that it numbered and the portal does not have.
    missing: list[str]
    #: The trial or round of each run that it is recording.
    trials: dict[str, UUID]

    @property
    def is_silent(self) -> bool:
        return any(self.recording.values())


def silent_nodes(trial: Trial) -> set[str]:
    """Those that have fallen silent in the middle of a run, as their agents spell them."""
    silent = _open_parts(trial).filter(last_seen__lt=Part.silent_before())
    return set(silent.values_list("agent__node", flat=True))


def nodes_missing_runs(trial: Trial) -> set[str]:
    behind = _agents(trial).filter(opened__gt=0).filter(opened__gt=F("highest"))
    nodes = set(behind.values_list("node", flat=True))
    if spools := set(_breaks(trial).values_list("spool", flat=True)):
        nodes.update(trial.agents.filter(spool__in=spools).values_list("node", flat=True))
        nodes.update(_parts(trial).filter(spool__in=spools).values_list("agent__node", flat=True))
    return nodes


def presences(trial: Trial, is_wanted: Callable[[str], bool] | None = None) -> list[Presence]:
    """Those that need attention come first. Of a large fleet, ask for one page's nodes."""
    own = Q()
    if is_wanted:
        known = trial.agents.values_list("node", flat=True)
        own = Q(node__in=[name for name in known if is_wanted(name)])
    agents = _agents(trial).filter(own).annotate(revoked_at=F("token__revoked_at"))
    # A node that was set up afresh is enrolled anew, and is still one node.
    enrolments: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for enrolled in agents.order_by("node", "token__created_at"):
        enrolments[enrolled.party, enrolled.node].append(enrolled)
    if not enrolments:
        return []
    of_these = Q(agent__in=trial.agents.filter(own))
    sent = _by_node(
        Part.objects.filter(of_these)
        .values("agent__party", "agent__node", "spool")
        .annotate(runs=Count("id"), heard=Max("last_seen"))
        .order_by("spool")
    )
    running = _by_node(
        _open_parts(trial)
        .filter(of_these)
        .values("agent__party", "agent__node", "run__name", "run__trial", "last_seen")
    )
    breaks = defaultdict(list)
    for spool, words in _breaks(trial).order_by("number").values_list("spool", "chain_break"):
        breaks[spool].append(words)
    found = [
        _presence(same, sent[node], running[node], breaks) for node, same in enrolments.items()
    ]
    return sorted(found, key=lambda one: not (one.is_silent or one.missing))


def _presence(
    enrolments: list[Any], sent: list[Any], running: list[Any], breaks: dict[str, list[str]]
) -> Presence:
    latest, silent_before = enrolments[-1], Part.silent_before()
    heard = [*(one.last_seen for one in enrolments), *(one["heard"] for one in sent)]
    latest.last_seen = max(heard)
    spools = dict.fromkeys([*(one["spool"] for one in sent), *(one.spool for one in enrolments)])
    missing = [words for spool in spools for words in breaks.get(spool, ())]
    by_count = sorted(enrolments, key=lambda one: one.opened)
    for one in {one.spool: one for one in by_count}.values():
        if one.highest < one.opened:
            missing.append(not_here(one.node, one.highest + 1, one.opened))
    return Presence(
        agent=latest,
        recording={one["run__name"]: one["last_seen"] < silent_before for one in running},
        runs=sum(one["runs"] for one in sent),
        missing=missing,
        trials={one["run__name"]: one["run__trial"] for one in running},
    )


def _by_node(rows: Iterable[Any]) -> dict[tuple[str, str], list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["agent__party"], row["agent__node"]].append(row)
    return grouped


def _agents(trial: Trial) -> QuerySet[Any]:
    """Each with the `highest` number of its chain that is here, whichever agent sent it."""
    numbers = _parts(trial).filter(spool=OuterRef("spool")).order_by("-number").values("number")
    return trial.agents.annotate(highest=Coalesce(Subquery(numbers[:1]), 0))


def _parts(trial: Trial) -> QuerySet[Part]:
    """Those in its rounds too."""
    return Part.objects.filter(agent__trial=trial).order_by()


def _open_parts(trial: Trial) -> QuerySet[Part]:
    return _parts(trial).filter(closing_text="", run__manifest=None)


def _breaks(trial: Trial) -> QuerySet[Part]:
    return _parts(trial).exclude(chain_break="")


@dataclass(frozen=True)
class Trace:
    now: float | None
    unit: str
    #: An SVG path, from 0 to the highest value that any of the node's cards has had.
    path: str


def live_rows(part: Part) -> Iterator[tuple[int, list[Trace]]]:
    readings = [{card["gpu"]: card for card in one.cards} for one in part.readings.all()]
    tops = {
        name: max((card[name] or 0 for cards in readings for card in cards.values()), default=0)
        for name in LIVE
    }
    for gpu in readings[-1] if readings else ():
        series = {name: [cards.get(gpu, {}).get(name) for cards in readings] for name in LIVE}
        yield (
            gpu,
            [Trace(series[n][-1], unit, _path(series[n], tops[n])) for n, unit in LIVE.items()],
        )


def _path(values: Sequence[float | None], top: float) -> str:
    steps, pen = [], "M"
    for place, value in enumerate(values):
        if value is not None:
            x = place * _WIDTH / max(len(values) - 1, 1)
            steps.append(f"{pen}{x:.1f} {_HEIGHT - 1 - (_HEIGHT - 2) * value / (top or 1):.1f}")
        pen = "M" if value is None else "L"
    return "".join(steps)
