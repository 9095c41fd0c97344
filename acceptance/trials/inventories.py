"""The serial numbers that a trial's runs show, kept node by node."""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping

from django.db import transaction
from pydantic import TypeAdapter

from acceptance.common.database import in_batches
from acceptance.common.errors import NotYet
from acceptance.jobs import services as jobs
from acceptance.trials.models import CachedParts, Evaluation, Trial
from acceptance.trials.reading.notes import Notes, key_of, run_keys
from acceptance.trials.reading.summaries import DESCRIBED
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.evaluation import each_summary
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.judging.evaluation import State
from evidence.runs.record import Repair
from evidence.serials.inventory import Inventory, Look, joined, look_at, take_inventories
from evidence.serials.spelling import serial_key

_INVENTORY = TypeAdapter(Inventory)
_LOOKS = Notes[Look]("parts", Look)
#: This row's key says which evaluation the rows stand at. No node has a space for its name.
_MARK = " "
#: A page catches up with so many runs by itself. More are left to the job.
_MOST_RUNS_FOR_A_PAGE = 300


def looks_of(evaluation: Evaluation, keys: Mapping[str, str]) -> Iterator[tuple[str, Look]]:
    """The parts that each run shows. `keys` are some or all of `run_keys`."""

    def look(names: list[str]) -> Iterator[tuple[str, Look]]:
        runs = each_summary(evaluation, names, DESCRIBED)
        return ((run.run.id, look_at(run)) for run in runs)

    return _LOOKS.each(evaluation.trial_id, keys, look)


def inventory_of(evaluation: Evaluation) -> Inventory:
    return _part_of(evaluation, evaluation.brief.nodes, ())


def inventory_around(
    evaluation: Evaluation, repairs: Collection[Repair] = (), nodes: Iterable[str] = ()
) -> Inventory:
    """Only these nodes, the repaired ones, and those that ever showed a repair's serials."""
    parts = (part for repair in repairs for part in repair.parts)
    serials = {serial_key(one) for part in parts for one in (part.serial_out, part.serial_in)}
    return _part_of(evaluation, {*nodes, *(repair.node for repair in repairs)}, serials)


def keep_inventory(trial_id: uuid.UUID) -> None:
    if evaluation := Trial.objects.get(id=trial_id).evaluation:
        catch_up(evaluation)
        jobs.enqueue("compare_packing_lists", trial_id)


def catch_up(evaluation: Evaluation) -> None:
    """For jobs: however many runs are new. Only the rows of their nodes are written."""
    rows = CachedParts.objects.filter(trial=evaluation.trial_id)
    while (kept := dict(rows.values_list("node", "key"))).get(_MARK) != _mark(evaluation):
        runs = run_keys(Snapshot.of(evaluation))
        mark = CachedParts(trial_id=evaluation.trial_id, node=_MARK, key=_mark(evaluation))
        changed = _changed_rows(evaluation, runs, kept)
        gone = kept.keys() - {*evaluation.brief.nodes, _MARK}
        with transaction.atomic():
            if locked_trial(evaluation.trial_id).evaluation_id != evaluation.id:
                return
            if rows.filter(node=_MARK).exclude(key=kept.get(_MARK, "")).exists():
                continue  # another worker wrote meanwhile
            for some in in_batches(gone, 500):
                rows.filter(node__in=some).delete()
            CachedParts.objects.bulk_create(
                [*changed, mark],
                150,
                update_conflicts=True,
                unique_fields=["trial", "node"],
                update_fields=["key", "serials", "inventory"],
            )
        _LOOKS.forget_all_but(evaluation.trial_id, runs.values())


def _mark(evaluation: Evaluation) -> str:
    return key_of(evaluation.digest)


def _part_of(evaluation: Evaluation, nodes: Collection[str], serials: Collection[str]) -> Inventory:
    """It is this evaluation's, whichever one the kept rows stand at."""
    rows = CachedParts.objects.filter(trial=evaluation.trial_id)
    wanted_serials = set(serials)

    def is_wanted(node: str, own_serials: str) -> bool:
        return node in nodes or not wanted_serials.isdisjoint(own_serials.split())

    while True:
        index = {node: (key, own) for node, key, own in rows.values_list("node", "key", "serials")}
        fresh = _rows_not_kept(evaluation, {node: key for node, (key, _) in index.items()})
        index |= {row.node: (row.key, row.serials) for row in fresh}
        texts = {(row.node, row.key): row.inventory for row in fresh}
        wanted = [(n, index[n][0]) for n in evaluation.brief.nodes if is_wanted(n, index[n][1])]
        for some in in_batches([node for node, key in wanted if (node, key) not in texts], 500):
            found = rows.filter(node__in=some).values_list("node", "key", "inventory")
            texts |= {(node, key): text for node, key, text in found}
        # Otherwise the job wrote between the two queries.
        if all(one in texts for one in wanted):
            return joined([_INVENTORY.validate_json(texts[one]) for one in wanted])


def _rows_not_kept(evaluation: Evaluation, kept: Mapping[str, str]) -> list[CachedParts]:
    if kept.get(_MARK) == _mark(evaluation):
        return []
    runs = run_keys(Snapshot.of(evaluation))
    if len(set(runs.values()) - _LOOKS.kept_keys(evaluation.trial_id)) > _MOST_RUNS_FOR_A_PAGE:
        if not jobs.is_owed("keep_inventory", evaluation.trial_id):
            jobs.enqueue("keep_inventory", evaluation.trial_id)
        raise NotYet("The runs' serial numbers are still being gathered.")
    return _changed_rows(evaluation, runs, kept)


def _changed_rows(
    evaluation: Evaluation, runs: Mapping[str, str], kept: Mapping[str, str]
) -> list[CachedParts]:
    """Those of the nodes whose runs are not the ones that their kept rows were made from."""
    result, version = evaluation.result, evaluation.plan_version
    runs_of: dict[str, dict[str, str]] = {node: {} for node in result.nodes}
    # A run shows what was in a node whether or not it counts, unless it was voided as botched.
    for run in (run for run in result.runs if run.state is not State.VOIDED):
        for node in filter(runs_of.__contains__, run.nodes):
            runs_of[node][run.id] = runs[run.id]
    keys = {node: key_of(node, *own.values()) for node, own in runs_of.items()}
    changed = [node for node, key in keys.items() if kept.get(node) != key]
    needed = {name: key for node in changed for name, key in runs_of[node].items()}
    looks = dict(looks_of(evaluation, needed))
    return [
        CachedParts(
            trial_id=evaluation.trial_id,
            node=node,
            key=keys[node],
            serials=" ".join(sorted({one.key for one in own.sightings})),
            inventory=_INVENTORY.dump_json(own, exclude_defaults=True).decode(),
        )
        for node, own in take_inventories(version.plan, looks.values(), changed).items()
    ]
