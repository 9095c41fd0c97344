"""Each value that broke a bound, in the words that a dispute needs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acceptance.trials.matrix import MatrixRow
from acceptance.trials.models import Evaluation
from acceptance.trials.reading.notes import Notes, key_of, run_keys
from acceptance.trials.verdicts.evaluation import each_summary
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.judging.evaluation import Row
from evidence.measuring.facts import TEMPERATURES
from evidence.metrics import xid
from evidence.plan.demands import describe_spread
from evidence.plan.label_words import label_name
from evidence.plan.wording import describe_stages, metric_title
from evidence.units import show_value
from evidence.views.pictures.review import likely_causes
from evidence.views.summary import RunSummary

#: The evaluation lists any beyond these.
MOST = 1000
Particular = dict[str, Any]


@dataclass(frozen=True)
class _Circumstances:
    """What only the run's summary tells of a value."""

    task: str
    temperature: str
    causes: list[str]


_CIRCUMSTANCES = Notes[_Circumstances]("circumstances", _Circumstances)


def particulars(evaluation: Evaluation, rows: Sequence[MatrixRow]) -> dict[str, list[Particular]]:
    """By requirement. A run's summary is opened only for a value that has not failed before."""
    runs = run_keys(Snapshot.of(evaluation))
    failures, keys = {}, {}
    for row in rows:
        for place, failed in enumerate(row.result.failed[:MOST] if row.result else ()):
            name = f"{row.requirement.id} {place}"
            failures[name] = row, failed
            keys[name] = key_of(
                (evaluation.plan_version.digest, row.requirement.id, runs.get(failed.run or "")),
                (failed.nodes, failed.gpu, failed.src, failed.dst, failed.labels, failed.seconds),
            )

    def look_up(names: list[str]) -> Iterator[tuple[str, _Circumstances]]:
        by_run = defaultdict(list)
        for name in names:
            by_run[failures[name][1].run or ""].append(name)
        for run in each_summary(evaluation, set(by_run)):
            yield from ((n, _circumstances(*failures[n], run)) for n in by_run.pop(run.run.id))
        for without_a_run in by_run.values():
            yield from ((name, _circumstances(*failures[name], None)) for name in without_a_run)

    found: dict[str, list[Particular]] = {row.requirement.id: [] for row in rows}
    for name, seen in _CIRCUMSTANCES.of(evaluation.trial_id, keys, look_up).items():
        row, failed = failures[name]
        found[row.requirement.id].append(_particular(row, failed, seen))
    _CIRCUMSTANCES.forget_all_but(evaluation.trial_id, keys.values())
    return found


def place_of(one: Particular) -> tuple[str | None, str, str]:
    """Values are not told apart by the criterion, whose words an upgrade may change."""
    return one["run"], one["subject"], one["actual"]


def actual_words(failed: Row) -> str:
    value = show_value(failed.value, failed.unit)
    return f"spread {value}" if failed.kind == "spread" else value


def merged(earlier: list[Particular], found: list[Particular]) -> list[Particular]:
    by_place = {place_of(one): one for one in (*earlier, *found)}
    return list(by_place.values())[:MOST]


def not_moved(
    earlier: list[Particular], found: list[Particular], refiled: Collection[str]
) -> list[Particular]:
    """Without the values of refiled runs that are found again, perhaps on another node."""

    def raw_value(one: Particular) -> tuple[Any, ...]:
        return tuple(one.get(key) for key in ("run", "file", "member", "line", "actual"))

    again = {raw_value(one) for one in found if one["run"] in refiled}
    return [one for one in earlier if raw_value(one) not in again]


def _circumstances(row: MatrixRow, failed: Row, run: RunSummary | None) -> _Circumstances:
    chosen = {name: ", ".join(values) for name, values in row.requirement.where.items()}
    size = {**(run.run.context if run else {}), **chosen, **failed.labels}
    settings = (f"{label_name(name)} {value}" for name, value in size.items())
    words = [*settings, run.run.command if run else ""]
    task = "; ".join(filter(None, words)) or "The task was not recorded"
    return _Circumstances(task, _temperature(failed, run), _causes(row, failed, run))


def _particular(row: MatrixRow, failed: Row, seen: _Circumstances) -> Particular:
    requirement, is_spread = row.requirement, failed.kind == "spread"
    test = requirement.method.rstrip(".") or metric_title(requirement.metric)
    return {
        "subject": failed.subject,
        "card": failed.gpu,
        "test": f"{test}, {describe_stages(failed.stage)}",
        "task": seen.task,
        "expected": describe_spread(requirement) if is_spread else row.criterion,
        "actual": actual_words(failed),
        "temperature": seen.temperature,
        "causes": seen.causes,
        **({"event_cards": list(failed.event_cards)} if failed.event_cards else {}),
        **failed.model_dump(include={"run", "file", "member", "line", "detail"}),
    }


def _causes(row: MatrixRow, failed: Row, run: RunSummary | None) -> list[str]:
    seen = likely_causes(failed, run) if run else []
    causes = [
        f"{one.title} in run {failed.run} on {one.node}. {one.text} {one.meaning}" for one in seen
    ]
    codes = (
        [f.text for f in run.facts if f.metric == "kernel.xid" and f.node in failed.nodes]
        if run
        else []
    )
    return causes + [
        xid.explain(code) for code in codes if row.requirement.metric.startswith("kernel.")
    ]


def _temperature(failed: Row, run: RunSummary | None) -> str:
    """The card's own where the value is a card's, and otherwise the node's warmest."""
    cards = {failed.gpu, failed.src, failed.dst} - {None, *failed.nodes}
    for metric in TEMPERATURES:
        traces = [
            trace
            for trace in (run.traces if run else ())
            if trace.metric == metric
            and trace.node in failed.nodes
            and (not cards or (trace.card and cards & {trace.card.uuid, trace.card.index}))
        ]
        then = (
            []
            if failed.seconds is None
            else [one.high_at(failed.seconds) for one in traces if len(one.highs) > 1]
        )
        if known := [value for value in then if value is not None]:
            return f"{max(known):g} °C at the time"
        if known := [value for one in traces for value in one.highs if value is not None]:
            return f"Up to {max(known):g} °C in the run"
    return "Not recorded"
