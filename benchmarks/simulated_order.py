"""An order with as many rows as a real one, made in a small part of the time.

Each run of the first rack has one small table, which is really read. The other racks get copies of
those runs' summaries, and all are really judged. A run's other files, and most of the audit trail,
are only rows, so the trial cannot be exported or signed.
"""

import io
import json
import random
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import connection, transaction

from acceptance.audit import services as audit
from acceptance.audit.models import Detail, Event
from acceptance.common import blobs, clock
from acceptance.common.compression import compressed
from acceptance.jobs import services as jobs
from acceptance.review.services import packing_lists
from acceptance.trials.models import CachedSummary, Manifest, Run, RunFile, RunNode, Trial
from acceptance.trials.reading.summaries import Summaries
from acceptance.trials.services import joint
from acceptance.trials.services.trials import evidence_changed, lock
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.runs.record import RepairedPart
from tests.acceptance.parties import Parties

#: Each kind of requirement: its title, its rule, the unit, and a healthy value with its scatter.
KINDS = [
    (
        "Every card computes fast enough",
        {"each": "gpu", "at_least": "640 TFLOP/s"},
        "TFLOP/s",
        680,
        5,
    ),
    ("No server overheats", {"at_most": "85 C", "warn": {"at_most": "82 C"}}, "degC", 66, 3),
    ("No server has a memory error", {"at_most": 0}, "", 0, 0),
    (
        "No server is slower than its peers",
        {"relative_to": "peers", "at_least": "95 %"},
        "GB/s",
        370,
        2,
    ),
]
STAGES = [f"test_{number}" for number in range(1, 11)]
REQUIREMENTS, RACK, CARDS, FILES_OF_A_RUN, EVENTS_OF_A_RUN = 66, 16, 8, 37, 3
#: One server of each rack has slow cards.
SLOW = 3


def simulated_order(count: int) -> None:
    nodes = [f"gpu-{number:04}" for number in range(1, count + 1)]
    parties = Parties(f"Order of {count:,} servers")
    Trial.objects.filter(id=parties.id).update(simulated=True)
    parties.agree(json.dumps(_plan(nodes)))
    with transaction.atomic():
        trial = lock(parties.supplier)
        _add_runs(parties, nodes)
        _copy_the_first_rack(trial, nodes)
        evidence_changed(trial, "The runs came.", None)
    jobs.run_due()
    _pad_files()
    _pad_trail(parties, count * len(STAGES) * EVENTS_OF_A_RUN)
    serials = [f"{node},{_serial(node, card)}" for node in nodes for card in range(CARDS)]
    shipped = "\n".join(["Node,GPU serial", *serials]).encode()
    packing_lists.add_list(parties.supplier, "shipped.csv", shipped)
    node = nodes[SLOW]
    part = RepairedPart(part="Card 0", serial_out=_serial(node, 0))
    repair = {"node": node, "at": clock.now(), "stages": STAGES[:1], "what": "A new card"}
    joint.record_repair(parties.supplier, **repair, parts=[part])
    jobs.run_due()


def _plan(nodes: list[str]) -> dict[str, Any]:
    racks = {f"R{n // RACK + 1:02}": nodes[n : n + RACK] for n in range(0, len(nodes), RACK)}
    return {
        "title": "Simulated order",
        "system": {"nodes": nodes, "gpus_per_node": CARDS, "racks": racks if nodes[RACK:] else {}},
        "stages": {name: {} for name in STAGES},
        "artifacts": [
            {"id": name, "stage": name, "owner": "supplier", "files": "results.csv"}
            for name in STAGES
        ],
        "requirements": [
            {
                "id": f"S-{n + 1}",
                "title": f"{KINDS[n % len(KINDS)][0]} in test {n + 1}",
                "stage": STAGES[n % len(STAGES)],
                "metric": f"simulated.figure_{n}",
                "source": "specification",
                **KINDS[n % len(KINDS)][1],
            }
            for n in range(REQUIREMENTS)
        ],
    }


def _serial(node: str, card: int) -> str:
    return f"SN{node.removeprefix('gpu-')}00{card}"


def _table(node: str, stage: int, is_slow: bool, chance: random.Random) -> Iterator[str]:
    yield "metric,gpu,value,unit"
    if stage == 0:
        yield from (f"gpu.serial,{card},{_serial(node, card)}," for card in range(CARDS))
    for number in range(stage, REQUIREMENTS, len(STAGES)):
        _, rule, unit, usual, scatter = KINDS[number % len(KINDS)]
        for card in range(CARDS) if "each" in rule else [""]:
            is_faulty = is_slow and card == 0 and number in (0, 4, 8)
            value = chance.gauss(usual * (0.85 if is_faulty else 1), scatter)
            yield f"simulated.figure_{number},{card},{value:.2f},{unit}"


def _add_runs(parties: Parties, nodes: list[str]) -> None:
    chance, user, runs, files = random.Random(1), parties.supplier.user, [], []
    tables = {}
    for place, node in enumerate(nodes):
        for number, stage in enumerate(STAGES):
            start = parties.time + timedelta(hours=number + 1)
            times = {"started": clock.iso(start), "ended": clock.iso(start + timedelta(minutes=30))}
            name = f"{node}-{stage}"
            run = Run(trial_id=parties.id, name=name, folder=name, stage=stage, started_at=start)
            run.fields = {"id": name, "stage": stage, "node": node, **times, "command": "./test"}
            run.party, run.registered_by = "supplier", user
            if place < RACK:
                table = "\n".join(_table(node, number, place == SLOW, chance)) + "\n"
                tables[place, stage] = blobs.store(io.BytesIO(table.encode()))
            blob = tables[place % RACK, stage]
            file = RunFile(run=run, path="results.csv", sha256=blob.sha256, size=blob.size)
            file.party, file.uploaded_by = "supplier", user
            runs.append(run)
            files.append(file)
    digests = Manifest.keep_all(file.run.manifest_with([file]) for file in files)
    for run, digest in zip(runs, digests, strict=True):
        run.manifest_id = digest
    Run.objects.bulk_create(runs, 500)
    RunNode.add_all((run, [run.fields["node"]]) for run in runs)
    RunFile.objects.bulk_create(files, 500)


def _copy_the_first_rack(trial: Trial, nodes: list[str]) -> None:
    assert trial.plan
    snapshot, summaries = Snapshot.take(trial, trial.plan), Summaries(trial, trial.plan)
    keys = summaries.keys(snapshot)
    first = snapshot.runs({f"{node}-{stage}" for node in nodes[:RACK] for stage in STAGES})
    read = {run.fields["id"]: summaries.read(run, snapshot.record) for run in first}
    for place, node in list(enumerate(nodes))[RACK:]:
        model, rows = nodes[place % RACK], []
        for stage in STAGES:
            parts = read[f"{model}-{stage}"]._asdict().items()
            copied = {name: compressed(_renamed(text, model, node)) for name, text in parts}
            rows.append(CachedSummary(trial=trial, key=keys[f"{node}-{stage}"], **copied))
        CachedSummary.objects.bulk_create(rows)


def _renamed(summary: str, model: str, node: str) -> str:
    summary = summary.replace(model, node).replace(_serial(model, 0)[:-1], _serial(node, 0)[:-1])
    # A result that another run also holds would count for only one of them.
    return summary.replace('"fingerprint":"', f'"fingerprint":"{node}')


@transaction.atomic
def _pad_files() -> None:
    copied = [one.column for one in RunFile._meta.concrete_fields if one.name not in ("id", "path")]
    columns, table = ", ".join(copied), RunFile._meta.db_table
    last = RunFile.objects.latest("id").id
    copy = f"INSERT INTO {table} (path, {columns}) SELECT %s, {columns} FROM {table} WHERE id <= %s"
    with connection.cursor() as cursor:
        for number in range(1, FILES_OF_A_RUN):
            cursor.execute(copy, [f"logs/output-{number}.txt", last])


@transaction.atomic
def _pad_trail(parties: Parties, length: int) -> None:
    chain, words = audit.chain_of(parties.id), "Added a simulated file."
    events = [
        Event(chain=chain, sequence=number, at=parties.time, action="file.added")
        for number in range(chain.length + 1, length + 1)
    ]
    Event.objects.bulk_create(events, 500)
    details = (Detail(event=event, summary=words, search=words.lower()) for event in events)
    Detail.objects.bulk_create(details, 500)
    chain.length += len(events)
    chain.save()
