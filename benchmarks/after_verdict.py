"""The jobs that follow a verdict: after the first, and after one more run. Linux only.

    python -m benchmarks.after_verdict [--nodes 256] [--delivery DIR]

One healthy and one overheating server of a simulated delivery are really read. The others get
copies of their summaries, with cards of their own, and one in 16 overheats. There is a packing
list. Each job runs in a process of its own.
"""

import argparse
import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acceptance.cli import portal
from acceptance.common.tuning import tune
from benchmarks.check import MAKE_DELIVERY, hot_nodes

JOBS = (
    *("update_findings", "judge_retests", "keep_inventory", "compare_packing_lists"),
    *("index_cards", "keep_results", "survey_fleet"),
)
RACK = 16


def apart(work: Callable[..., None], *arguments: Any) -> None:
    from django.db import connection

    connection.close()
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


def make_order(delivery: Path, count: int) -> None:
    from acceptance.review.services import packing_lists
    from acceptance.trials.reading.packing import pack
    from evidence.runs.folder import read_runs
    from evidence.views.summary import summarise
    from tests.acceptance.parties import Parties

    parties, source = Parties(days_ago=10), (delivery / "plan.yaml").read_text()
    plan = parties.agree(source.replace(f"001-{RACK:03}", f"001-{count:03}")).plan
    healthy, (hot,) = "gpu-001", hot_nodes(RACK)
    runs = read_runs(delivery / "runs").runs
    models = {
        node: [summarise(plan, run, None) for run in runs if run.description.hosts == (node,)]
        for node in (healthy, hot)
    }
    packed = {node: [(one.run, pack(one)) for one in own] for node, own in models.items()}
    listed, copies = ["Node,GPU serial"], []
    for number, node in enumerate(plan.system.nodes.names):
        model = hot if number % RACK == 1 else healthy
        facts = [fact for one in models[model] for fact in one.facts]
        serials = {fact.text for fact in facts if fact.metric == "gpu.serial"}
        listed += [f"{node},{serial}{number:04}" for serial in sorted(serials)]
        names = {model: node} | {serial: f"{serial}{number:04}" for serial in serials}
        names |= {'"fingerprint":"': f'"fingerprint":"{node}', '"spool":"': f'"spool":"{node}'}
        copies += [(run, texts, names, number) for run, texts in packed[model]]
    add_copies(parties, copies)
    packing_lists.add_list(parties.supplier, "shipped.csv", "\n".join(listed).encode())


def add_copies(parties: Any, copies: list[tuple[Any, Any, dict[str, str], int]]) -> None:
    from django.db import transaction

    from acceptance.common.compression import compressed
    from acceptance.trials.models import CachedSummary, Manifest
    from acceptance.trials.reading.summaries import reading_keys
    from acceptance.trials.services.trials import evidence_changed, lock
    from acceptance.trials.verdicts.snapshot import joint_record

    def renamed(text: str, names: dict[str, str], number: int) -> str:
        for old, new in names.items():
            text = text.replace(old, new)
        return re.sub(r"GPU-[0-9a-f]{4}", f"GPU-{number:04x}", text)

    with transaction.atomic():
        trial = lock(parties.supplier)
        record, by = joint_record(trial), parties.supplier.user
        for model, texts, *names in copies:
            fields = json.loads(renamed(json.dumps(model.as_json()), *names))
            place = {"name": fields["id"], "folder": fields["id"], "started_at": model.start}
            run = trial.runs.model(trial=trial, fields=fields, party="supplier", **place)
            run.manifest_id, run.registered_by = Manifest.keep(run.manifest_with([])), by
            run.save(force_insert=True)
            (key,) = reading_keys(trial.plan, {run.name: run.manifest_id}, record).values()
            parts = {
                name: compressed(renamed(own, *names)) for name, own in texts._asdict().items()
            }
            CachedSummary.objects.create(trial=trial, key=key, **parts)
        evidence_changed(trial, "The runs came.", None)


def one_more_run() -> None:
    """Of the stage with most rows. It fails on one card, and lacks most evidence."""
    from datetime import timedelta

    from acceptance.accounts.models import User
    from acceptance.common import clock
    from acceptance.trials.access import actor_in
    from acceptance.trials.models import Trial
    from acceptance.trials.storing import uploads
    from evidence.runs.description import RunDescription
    from tests.acceptance.parties import stored
    from tests.evidence.bench import table

    trial = Trial.objects.get()
    cards = next(run.cards for run in trial.evaluation.result.runs if run.id.startswith("load"))
    ((node, uuids),) = cards.items()
    times = {"started": clock.now() - timedelta(hours=1), "ended": clock.now()}
    run = {"id": "one-more", "stage": "load", "node": node}
    run |= {name: clock.iso(at) for name, at in times.items()}
    rates = table("burn.rate", [250, *[400] * 7], "TFLOP/s", gpu=range(8), uuid=list(uuids))
    supplier = actor_in(trial, User.objects.get(email="seller@example.org"))
    uploads.report_run(supplier, RunDescription.model_validate(run), stored({"rates.csv": rates}))


def judge() -> None:
    from acceptance.jobs import services as jobs
    from acceptance.trials.models import Trial

    jobs.run_due(leaving=(*JOBS, "announce_identities"))
    print(f"\n{Trial.objects.get().evaluation.sentence}\n")


def measure(job: str) -> None:
    from django.conf import settings
    from django.db import connection, transaction
    from django.utils.module_loading import import_string

    from acceptance.trials.models import Trial

    work, trial_id = import_string(settings.JOBS[job]), Trial.objects.get().id
    written, locks, begun = [0], [0.0], [0.0]
    enter, leave = transaction.Atomic.__enter__, transaction.Atomic.__exit__

    def entering(block: Any) -> None:
        if not connection.in_atomic_block:
            begun[0] = time.process_time()
        enter(block)

    def leaving(block: Any, *error: Any) -> None:
        leave(block, *error)
        locks.append(time.process_time() - begun[0])

    def count(execute: Any, sql: str, values: Any, *more: Any) -> Any:
        if sql.startswith(("INSERT", "UPDATE")):
            sizes = (len(v if isinstance(v, str | bytes | memoryview) else str(v)) for v in values)
            written[0] += sum(sizes)
        return execute(sql, values, *more)

    transaction.Atomic.__enter__, transaction.Atomic.__exit__ = entering, leaving
    start = time.process_time()
    with connection.execute_wrapper(count):
        work(trial_id)
    cpu = time.process_time() - start
    peak = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    cells = (
        f"{cpu:.2f} s",
        f"{peak:.0f} MiB",
        f"{written[0] / 1000:,.0f} KB",
        f"{max(locks):.3f} s",
    )
    print(f"| `{job}` | {' | '.join(cells)} |")


def judge_and_measure() -> None:
    apart(judge)
    print("| Job | CPU | Peak memory | Written | Longest lock, in CPU |")
    print("| --- | ---: | ---: | ---: | ---: |", flush=True)
    for job in JOBS:
        apart(measure, job)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=256)
    parser.add_argument("--delivery", type=Path, help=f"one of {RACK} servers, made earlier")
    parser.add_argument("--data", type=Path, help="an empty folder, in which the order is kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if (delivery := options.delivery) is None:
            delivery = Path(scratch, "delivery")
            making = [sys.executable, MAKE_DELIVERY, delivery, "--nodes", str(RACK)]
            subprocess.run(making, check=True)
        tune()
        portal.prepare(options.data or Path(scratch, "data"))
        apart(make_order, delivery, options.nodes)
        judge_and_measure()
        apart(one_more_run)
        judge_and_measure()
