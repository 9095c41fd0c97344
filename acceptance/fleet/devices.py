"""The results of one node, card or pair over time."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from acceptance.fleet import store
from acceptance.fleet.models import Drift, StoredRow
from acceptance.trials.models import Trial
from evidence.views.pictures import fleet as pictures
from evidence.views.pictures.drawing import Section, titled

_MOST_ROWS, _MOST_CHARTS = 1500, 12


@dataclass(frozen=True)
class DeviceHistory:
    key: str
    latest: dict[str, Any] | None
    #: The names that it has had, such as a card that moved.
    places: list[str]
    first: str | None
    has_baseline: bool
    #: Of its node: each one's name and key, and whether it was taken out.
    cards: list[tuple[str, str, bool]]
    is_gone: bool
    drifts: QuerySet[Drift]
    section: Section
    rounds: list[dict[str, Any]]


def maintenance_of(trial: Trial, nodes: set[str] | None = None) -> list[pictures.Event]:
    events = trial.maintenance.values_list("at", "kind", "nodes")
    return [(at, kind) for at, kind, own in events if nodes is None or nodes & {*own}]


def device_history(trial: Trial, key: str, first_measure: str | None) -> DeviceHistory | None:
    rows = store.rows_of(trial).filter(device=key).order_by("-sheet__at")[:_MOST_ROWS]
    found = [store.as_json(row) for row in rows][::-1]
    node = found[-1]["nodes"][0] if found and found[-1]["kind"] == "gpu" else key
    cards = StoredRow.objects.filter(sheet__trial=trial, sheet__kind="gpu", nodes=f" {node} ")
    seen = list(dict(cards.order_by("sheet__at").values_list("device", "name")).items())
    if not found and not seen:
        return None
    holders = {name: own for own, name in seen}
    rounds = [one for one in found if not one["baseline"]]
    events = maintenance_of(trial, {node for one in found for node in one["nodes"]})
    return DeviceHistory(
        key=key,
        latest=next(reversed(rounds or found), None),
        places=list({one["name"]: None for one in found}),
        first=rounds[0]["at"] if rounds else None,
        has_baseline=len(rounds) < len(found),
        cards=sorted((name, own, holders[name] != own) for own, name in seen),
        is_gone=any(own == key and holders[name] != own for own, name in seen),
        drifts=trial.drifts.filter(device=key).select_related("finding"),
        section=_charts(found, events, first_measure),
        rounds=rounds[:-21:-1],
    )


def _charts(
    found: list[dict[str, Any]], events: list[pictures.Event], first: str | None
) -> Section:
    lines: dict[str, list[tuple[datetime, float]]] = defaultdict(list)
    titles, baselines = {}, {}
    for one in found:
        for result in (result for result in one["results"] if result["value"] is not None):
            titles[result["measure"]] = titled(result["title"], result["unit"])
            if one["baseline"]:
                baselines[result["measure"]] = result["value"]
            else:
                lines[result["measure"]].append(
                    (datetime.fromisoformat(one["at"]), result["value"])
                )
    charts = [
        pictures.history(
            titles[key],
            "Dashes are its baseline." if key in baselines else "It has no baseline.",
            [lines[key]],
            events,
            baselines.get(key),
        )
        for key in sorted(lines, key=lambda key: key != first)[:_MOST_CHARTS]
    ]
    return Section("Its own history", charts, "Upright lines are maintenance of its node.")
