"""Tries a draft's rules on sample files, and proposes thresholds from what they show."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Any

from evidence.admission.files import snapshot_of
from evidence.checking import measure
from evidence.documents.model import document_from
from evidence.errors import InvalidDocument, UnreadableOutput
from evidence.formats import read_file
from evidence.judging.evaluation import FileResult, RequirementResult
from evidence.judging.judge import judge
from evidence.outputs import OutputKind, ToolOutput
from evidence.plan.cells import BOUNDS
from evidence.plan.criteria import Criteria
from evidence.plan.schema import Plan, Stage
from evidence.runs.description import RunDescription
from evidence.runs.folder import Run

_NODE = "sample"
#: Keeps the trial plan valid when every rule in it is blank. Its result is dropped.
_FILLER = {"id": "\u2063", "metric": "none", "at_least": "0", "source": "specification"}


@dataclass(frozen=True)
class Tried:
    result: RequirementResult
    #: The bounds that the draft leaves blank.
    blanks: tuple[str, ...]


def dry_run(
    draft: Mapping[str, Any], stage: str, files: Mapping[str, Path]
) -> tuple[list[Tried], Sequence[FileResult]]:
    """As one run on one node. A rule with a blank is measured but not judged."""
    stage_settings = {
        k: v
        for k, v in (draft["stages"][stage] or {}).items()
        if k in ("warm_up", "duration", "gpus_per_node")
    }
    system = {"nodes": [_NODE], "gpus_per_node": draft["system"].get("gpus_per_node")}
    frame = {
        "title": "Dry run",
        "system": system,
        "stages": {stage: stage_settings},
        "patterns": _patterns(draft, stage),
    }
    frame["analyses"] = [
        one
        for one in draft.get("analyses") or ()
        if one.get("stage") == stage and None not in one.values()
        if one.keys().isdisjoint(("base", "clean", "against"))
    ]
    filler = _FILLER | {"stage": stage}
    rules = dict(_usable(draft, stage, frame, filler))
    plan = document_from(
        Plan, frame | {"requirements": [filler, *(rule for rule, _ in rules.values())]}
    )
    result = judge(plan, [measure(plan, _as_run(files, stage, plan.stages[stage]), None)], None)
    return [Tried(one, rules[one.id][1]) for one in result.requirements[1:]], result.runs[0].files


def _patterns(draft: Mapping[str, Any], stage: str) -> list[dict[str, Any]]:
    return [one | {"stage": stage} for one in draft.get("patterns") or () if _applies(one, stage)]


def _applies(item: Mapping[str, Any], stage: str) -> bool:
    given = item.get("stage") or ([] if item.get("metric") == "attested" else "all")
    return bool({stage, "all"} & set([given] if isinstance(given, str) else given))


def _usable(
    draft: Mapping[str, Any], stage: str, frame: dict[str, Any], filler: dict[str, str]
) -> Iterator[tuple[str, tuple[dict[str, Any], tuple[str, ...]]]]:
    for item in (one for one in draft["requirements"] if _applies(one, stage)):
        blanks = tuple(key for key in BOUNDS if key in item and item[key] is None)
        rule = {k: v for k, v in item.items() if k != "artifact"} | {"stage": stage}
        if blanks or item.get("relative_to"):
            left_out = (*Criteria.fields_by_key(), "warn", "source", "relative_to")
            rule = {k: v for k, v in rule.items() if k not in left_out} | {"informational": True}
        try:
            document_from(Plan, frame | {"requirements": [filler, rule]})
        except InvalidDocument:
            continue  # the editor says what is wrong with it
        yield str(item["id"]), (rule, () if item.get("relative_to") else blanks)


def _as_run(files: Mapping[str, Path], name: str, stage: Stage) -> Run:
    """It lasts as long as its timed readings do, or else as long as its stage asks."""

    def run(start: datetime, seconds: float) -> Run:
        times = {
            "started": start.isoformat(),
            "ended": (start + timedelta(seconds=seconds)).isoformat(),
        }
        return Run(
            RunDescription.model_validate({"id": "sample", "stage": name, "node": _NODE, **times}),
            files,
            "",
        )

    needed = float(stage.duration.amount) if stage.duration else 1800
    spans = list(_dated_spans(files))
    if not spans:
        return run(datetime.now(UTC).replace(microsecond=0), needed)
    first, last = min(first for first, _ in spans), max(last for _, last in spans)
    return run(first, (last - first).total_seconds() or needed)


def _dated_spans(files: Mapping[str, Path]) -> Iterator[tuple[datetime, datetime]]:
    """Of the series among the samples or, with none, of any dated output but a log."""
    outputs: list[ToolOutput] = []
    for name, path in files.items():
        with suppress(UnreadableOutput):
            outputs += () if snapshot_of(name) else read_file(path).outputs
    series = [
        one for one in outputs if any(b.times is not None and len(b) > 8 for b in one.batches)
    ]
    for output in series or outputs:
        span = output.coverage.span
        if span and span.first and span.last and output.kind is not OutputKind.LOG:
            first, last = (
                t if t.tzinfo else t.replace(tzinfo=UTC) for t in (span.first, span.last)
            )
            yield first, last


def proposed(tried: Tried, key: str, margin: Decimal) -> str | None:
    """The worst value that was measured, with a margin in per cent."""
    rows = [row for row in tried.result.values if row.value is not None]
    if key == "equals":
        texts = {str(row.value) for row in rows}
        return texts.pop() if len(texts) == 1 else None
    values = [Decimal(str(row.value)) for row in rows if isinstance(row.value, int | float)]
    if not values or len({row.unit for row in rows}) > 1:
        return None
    is_floor = key in ("at_least", "above")
    worst = min(values) if is_floor else max(values)
    bound = worst + abs(worst) * margin / 100 * (-1 if is_floor else 1)
    rounded = Context(4, ROUND_FLOOR if is_floor else ROUND_CEILING).create_decimal(bound)
    return f"{rounded.normalize():f} {rows[0].unit or ''}".strip()
