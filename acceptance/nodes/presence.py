"""What people are shown of each agent, and of a part while it runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db.models import F, Q

from acceptance.nodes.models import Agent, Part
from acceptance.trials.models import Trial
from evidence.runs.recording import Link, breaks_in, not_here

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


@lru_cache(maxsize=10_000)
def _link(opening: str) -> Link:
    return Link.of(opening.encode())


def presences(trial: Trial, is_wanted: Callable[[str], bool] | None = None) -> list[Presence]:
    """Those that need attention come first. An open page asks for this every few seconds."""
    parts = Part.objects.filter(agent__trial=trial).annotate(
        is_open=Q(closing_text="", run__manifest__isnull=True)
    )
    agents = trial.agents.annotate(revoked_at=F("token__revoked_at"))
    if is_wanted:
        names = [name for name in trial.agents.values_list("node", flat=True) if is_wanted(name)]
        agents = agents.filter(node__in=names)
        parts = parts.filter(Q(agent__node__in=names) | Q(node__in=names))
    sent: dict[Any, list[Any]] = defaultdict(list)
    chains: dict[str, list[Link]] = defaultdict(list)
    for part in parts.values_list(
        "agent_id", "run__name", "run__trial", "opening_text", "last_seen", "is_open", named=True
    ):
        sent[part.agent_id].append(part)
        chains[_link(part.opening_text).spool].append(_link(part.opening_text))
    # A node that was set up afresh is enrolled anew, and is still one node.
    enrolments: dict[tuple[str, str], list[Agent]] = defaultdict(list)
    for enrolled in agents.order_by("node", "token__created_at"):
        enrolments[enrolled.party, enrolled.node].append(enrolled)
    found, silent_before = [], Part.silent_before()
    for same in enrolments.values():
        latest, own = same[-1], [part for agent in same for part in sent[agent.id]]
        latest.last_seen = max(one.last_seen for one in (*same, *own))
        opened = dict.fromkeys((_link(part.opening_text).spool for part in own), 0)
        for agent in same:
            opened[agent.spool] = max(agent.opened, opened.get(agent.spool, 0))
        missing: list[str] = []
        for spool, count in opened.items():
            missing += (what for _, what in breaks_in(chains[spool]))
            last = max((link.number for link in chains[spool]), default=0)
            if last < count:
                missing.append(not_here(latest.node, last + 1, count))
        recording = {one.run__name: one.last_seen < silent_before for one in own if one.is_open}
        trials = {one.run__name: one.run__trial for one in own if one.is_open}
        found.append(Presence(latest, recording, len(own), missing, trials))
    return sorted(found, key=lambda one: not (one.is_silent or one.missing))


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
