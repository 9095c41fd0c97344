"""An evaluation taken apart for pages. The parts are kept in pieces, so one that is as before
takes no room."""

import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from pydantic import BaseModel, TypeAdapter

from acceptance.trials.models import Evaluation, EvaluationIndex
from acceptance.trials.models.pieces import keep_texts, read_texts
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.judging import evaluation as results
from evidence.plan.schema import Plan
from evidence.views.grid import Column, grid_of
from evidence.views.node_shares import outline_of, results_of, shares_of
from evidence.views.run_problems import runs_with_problems

#: Raise it when a part changes its form. Indexes of another version are made again.
VERSION = 2
COLUMN = TypeAdapter(Column)
#: A table with a line for each run or node is spread over so many parts.
_BUCKETS = 128
#: For more runs, reading the whole list of manifests is quicker.
_FEW_RUNS = 100


def parts_of(
    plan: Plan, result: results.Evaluation, manifests: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Each one's name and text."""
    yield from _parts_of_the_grid(plan, result)
    yield "outline", outline_of(result).model_dump_json()
    yield "problems", result.with_problems_only().model_dump_json()
    yield "peer medians", json.dumps({one.id: one.peer_medians for one in result.requirements})
    for problem, names in runs_with_problems(result).items():
        yield f"runs that are {problem}", json.dumps(names)
    for burn_in in result.burn_ins:
        yield f"burn-in {burn_in.stage}", _json(burn_in)
    admissible = {run.id: run for run in result.runs if run.if_admitted}
    slim: dict[str, object] = {"files": (), "cards": {}, "preview": (), "unlisted_files": {}}
    yield (
        "admissible",
        _table((name, _json(run.model_copy(update=slim))) for name, run in admissible.items()),
    )
    for one in result.requirements:
        yield f"requirement {one.id}", one.model_dump_json()
        # These move with the peers' median, so they lie apart from what stays as it was.
        yield f"nodes of {one.id}", _table((node, json.dumps(own)) for node, own in results_of(one))
    for search in result.searched:
        yield f"search {search.id}", search.model_dump_json()
    yield (
        "tests of searches",
        _table(
            (test.run, json.dumps(search.id)) for search in result.searched for test in search.tests
        ),
    )
    yield from _spread("runs", ((run.id, _json(run)) for run in result.runs))
    yield from _spread("shares", ((node, _json(one)) for node, one in shares_of(result).items()))
    yield from _spread("manifests", sorted(manifests.items()))


def _parts_of_the_grid(plan: Plan, result: results.Evaluation) -> Iterator[tuple[str, str]]:
    grid = grid_of(plan, result)
    yield "grid nodes", json.dumps(grid.nodes)
    marks = {name: column.marks for name, column in grid.columns.items()}
    yield "marks", json.dumps(marks, ensure_ascii=False)
    for name, column in grid.columns.items():
        yield f"column {name}", COLUMN.dump_json(column).decode()


def keep_index(evaluation: Evaluation, parts: Mapping[str, list[int]]) -> None:
    EvaluationIndex.objects.bulk_create(
        [EvaluationIndex(evaluation=evaluation, version=VERSION, parts=parts)],
        update_conflicts=True,
        unique_fields=["evaluation"],
        update_fields=["version", "parts"],
    )


def kept_parts(evaluation: Evaluation) -> Mapping[str, list[int]]:
    """The ids of each part's pieces. Empty if it has no index of this version."""
    if not evaluation.parts:
        rows = EvaluationIndex.objects.filter(evaluation=evaluation.id, version=VERSION)
        evaluation.parts = rows.values_list("parts", flat=True).first() or {}
    return evaluation.parts


def read_parts(evaluation: Evaluation, *names: str) -> dict[str, str]:
    """Those that it has. That of an earlier version or of a tranche is taken apart now, once."""
    if not kept_parts(evaluation):
        texts = parts_of(evaluation.plan_version.plan, evaluation.result, evaluation.manifests)
        if evaluation._state.adding:
            return {name: text for name, text in texts if name in names}
        evaluation.parts = keep_texts(evaluation.trial_id, texts)
        keep_index(evaluation, evaluation.parts)
    wanted = {name: evaluation.parts[name] for name in names if name in evaluation.parts}
    return read_texts(evaluation.trial_id, wanted)


def read_lines(evaluation: Evaluation, table: str, keys: Collection[str]) -> dict[str, str]:
    """Of a table that is spread over several parts."""
    buckets = {key: _bucket(table, key) for key in keys}
    texts = read_parts(evaluation, *set(buckets.values()))
    found = ((key, line_in(texts.get(bucket, ""), key)) for key, bucket in buckets.items())
    return {key: line for key, line in found if line}


def snapshot_of(evaluation: Evaluation, only: Collection[str] | None) -> Snapshot:
    """Of these runs, or of all."""
    if only is None or len(only) > _FEW_RUNS or not kept_parts(evaluation):
        return Snapshot.of(evaluation).of_runs(only)
    manifests = read_lines(evaluation, "manifests", sorted(only))
    return Snapshot(evaluation.plan_version, evaluation.joint_record, manifests)


def line_in(table: str, key: str) -> str:
    """Empty if it has none."""
    return table.partition(f"\n{json.dumps(key)}\t")[2].partition("\n")[0]


def lines_of(table: str) -> list[str]:
    return [line.partition("\t")[2] for line in table.split("\n")[1:]]


def _table(lines: Iterable[tuple[str, str]]) -> str:
    """JSON has neither tabs nor line breaks of its own."""
    return "".join(f"\n{json.dumps(key)}\t{text}" for key, text in lines)


def _spread(table: str, lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    buckets: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for key, text in lines:
        buckets[_bucket(table, key)].append((key, text))
    return ((name, _table(own)) for name, own in buckets.items())


def _bucket(table: str, key: str) -> str:
    return f"{table} {zlib.crc32(key.encode(errors='replace')) % _BUCKETS}"


def _json(part: BaseModel) -> str:
    return part.model_dump_json(exclude_defaults=True)
