"""The runs that sorting writes, and what `check` makes of them."""

import gzip
import os
from datetime import UTC, datetime, timedelta

import pytest

from evidence.admission import files as run_files
from evidence.checking import check, measure
from evidence.documents.model import document_from
from evidence.formats import FORMATS
from evidence.inspection import inspect
from evidence.inspection.sorting import sort_delivery
from evidence.inspection.stages import STAGE_OF_FORMAT, STAGES
from evidence.judging.judge import judge
from evidence.plan.schema import Plan
from tests.evidence.formats.saving import prefixed, workbook
from tests.evidence.sorting.deliveries import XID, Server, sort, written

RULES = {
    "kernel_log": {"metric": "kernel.xid", "statistic": "count", "at_most": "0"},
    "inventory": {"metric": "gpu.model", "each": "gpu", "equals": "NVIDIA H100 80GB HBM3"},
    "ports": {"metric": "ib.rate", "at_least": "400 Gb/s"},
    "burn": {"metric": "burn.status", "each": "gpu", "equals": "pass"},
    "collective": {"metric": "nccl.busbw", "at_least": "400 GB/s"},
}
ONLY_THE_SECOND = {"gpu01": "pass", "gpu02": "fail", "gpu03": "pass"}


def plan_for(delivery):
    stages = {run.description.stage: STAGES[run.description.stage] for run in delivery.runs}
    rules = [{"id": s, "stage": s, "source": "specification", **RULES[s]} for s in stages]
    system = {"nodes": list(delivery.nodes), "gpus_per_node": 2}
    document = {"title": "Simulated", "system": system, "stages": stages, "requirements": rules}
    return document_from(Plan, document)


def judged(tmp_path, delivery):
    """As `check` judges the written runs, which must be as they are judged unwritten."""
    plan = plan_for(delivery)
    evaluation = check(plan, tmp_path / "work/runs")
    direct = judge(plan, [measure(plan, run, None) for run in delivery.runs], None)
    assert evaluation.nodes == direct.nodes
    return evaluation


def servers():
    return [(Server(n), [XID] if n == 2 else []) for n in (1, 2, 3)]


def session(server, more):
    typed = {
        "nvidia-smi": server.smi(),
        "dmesg": server.dmesg(*more),
        "./gpu_burn 60": server.burn(),
    }
    typed["all_reduce_perf -g 2"] = server.nccl()
    return "".join(f"root@{server.host}:~# {command}\n{out}" for command, out in typed.items())


LAYOUTS = {
    "pdsh, booted on different days": lambda: {
        "all.txt": "".join(
            prefixed(f"{one.host}: ", one.journal(*more, day=f"2026-09-0{one.number}"))
            for one, more in servers()
        )
    },
    "dshbak beside folders": lambda: {
        "all.txt": "".join(
            f"{'-' * 16}\n{one.host}\n{'-' * 16}\n{one.dmesg()}" for one, _ in servers()
        ),
        **{f"GPU-{one.number}/dmesg.txt": one.dmesg(*more) for one, more in servers()},
    },
    "a terminal's log for each": lambda: {
        f"putty ({one.number}).log": session(one, more) for one, more in servers()
    },
    "one terminal's log with hops": lambda: {
        "putty.log": "".join(
            f"me@login1:~$ ssh {one.host}\nWelcome\n{session(one, more)}" for one, more in servers()
        )
    },
    "bug reports with an earlier hostname": lambda: {
        f"{one.number}.log": one.bug_report(*more).replace(
            "dmesg:", f"Scanning kernel log files:\n{Server(1, 'gold').journal()}{'_' * 44}\ndmesg:"
        )
        for one, more in servers()
    },
    "pdsh by a shorter name": lambda: {
        "all.txt": "".join(prefixed(f"{one.host}: ", one.ibstat()) for one, _ in servers()),
        **{f"log ({n}).txt": Server(n, f"GPU-{n}").journal(*[XID] * (n == 2)) for n in (1, 2, 3)},
    },
    "bug reports": lambda: {
        f"report ({one.number}).log.gz": gzip.compress(one.bug_report(*more).encode())
        for one, more in servers()
    },
    "logs in a folder called before": lambda: {
        f"{one.host}/before/dmesg.txt": one.dmesg(*more) for one, more in servers()
    },
    "swapped logs": lambda: {
        f"gpu0{one.number % 3 + 1}/journal.txt": one.journal(*more) for one, more in servers()
    },
    "several boots and zones": lambda: {
        f"{one.host}/{day}.log": one.journal(*(more if zone == "-0800" else ()), day=day, zone=zone)
        for one, more in servers()
        for day, zone in (("2025-01-02", "-0800"), ("2026-09-14", "+0530"))
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_xid_fails_its_own_node_and_holds_back_no_other(tmp_path, layout):
    delivery = sort(tmp_path, LAYOUTS[layout]())
    evaluation = judged(tmp_path, delivery)

    assert evaluation.nodes == ONLY_THE_SECOND
    (failed,) = (row for result in evaluation.requirements for row in result.failed)
    path, line = delivery.origin(failed.run, failed.artifact.partition("/")[2], failed.line)
    assert XID in delivery.raw_lines(path, line)[0][1]


def test_one_hosts_damaged_output_holds_back_only_that_host(tmp_path):
    outputs = {one.host: one.dmesg() for one, _ in servers()}
    outputs["gpu02"] = "dmesg: read kernel buffer failed: Operation not permitted\n"
    lines = "".join(prefixed(f"{host}: ", out) for host, out in outputs.items())

    evaluation = judged(tmp_path, sort(tmp_path, {"all.txt": lines}))

    assert evaluation.nodes == ONLY_THE_SECOND | {"gpu02": "insufficient"}


def test_a_sheet_with_a_column_of_nodes_is_cited_by_its_row(tmp_path):
    rows = [["server", "metric", "value", "unit"]]
    rows += ([f"gpu0{n}", "ib.rate", 200 if n == 2 else 400, "Gb/s"] for n in (1, 2, 3))
    delivery = sort(tmp_path, {"results/links.xlsx": workbook(Links=rows, Notes=[["none"]])})

    assert judged(tmp_path, delivery).nodes == ONLY_THE_SECOND
    (run,) = delivery.runs
    path, line = delivery.origin(run.description.id, "results_links.xlsx/Links", 3)
    assert path == "results/links.xlsx/Links"
    assert delivery.raw_lines(path, line) == [(3, "gpu02,ib.rate,200,Gb/s")]


def test_a_run_is_dated_by_its_files_or_else_by_when_they_were_saved(tmp_path):
    one, saved = Server(1), datetime(2026, 1, 3, 12, tzinfo=UTC)
    syslog = "Dec 30 10:00:00 gpu02 kernel: Linux version 6.8.0-31-generic\n"
    files = {"gpu01/journal.txt": one.journal(zone="+0500"), "gpu01/burn.log": one.burn()}
    folder = written(tmp_path / "delivery", files | {"gpu02/kern.log": syslog})
    for file in folder.glob("*/*"):
        os.utime(file, (saved.timestamp(), saved.timestamp()))

    runs = {run.folder: run.description for run in sort_delivery(folder, tmp_path / "work").runs}

    assert runs["kernel_log-gpu01"].start.isoformat() == "2026-09-14T10:00:00+05:00"
    assert "its files show" in runs["kernel_log-gpu01"].note
    assert (runs["burn-gpu01"].end, runs["burn-gpu01"].seconds) == (saved, 60)
    assert "last modified" in runs["burn-gpu01"].note
    assert runs["kernel_log-gpu02"].start == datetime(2025, 12, 30, 10, tzinfo=UTC)


def test_files_keep_their_bytes_and_are_not_parsed_again(tmp_path, monkeypatch):
    delivery = sort(tmp_path, {f"{one.host}.log": session(one, more) for one, more in servers()})
    monkeypatch.delattr(run_files, "read_file")

    measured = [measure(plan_for(delivery), run, None) for run in delivery.runs]

    assert judge(plan_for(delivery), measured, None).nodes == ONLY_THE_SECOND
    for run in delivery.runs:
        ((name, file),) = run.files.items()
        assert file.samefile(tmp_path / "delivery" / name)


def test_a_recorded_run_gives_its_node_its_times_and_how_it_ended(tmp_path):
    files = {}
    for one, more in servers():
        status = "aborted" if one.number == 3 else "completed"
        files[f"r{one.number}/run.yaml"] = (
            f"id: r{one.number}\nstage: load\nnode: {one.host}\nstatus: {status}\n"
            "started: 2026-03-02T10:00Z\nended: 2026-03-02T10:01Z\n"
        )
        files[f"r{one.number}/stdout.log"] = one.burn()
        files |= {f"r{one.number}/{f}/kernel.log": one.dmesg(*more) for f in ("before", "after")}
    delivery = sort(tmp_path, files)

    assert judged(tmp_path, delivery).nodes == ONLY_THE_SECOND | {"gpu03": "insufficient"}
    assert {run.description.start.isoformat() for run in delivery.runs} == {
        "2026-03-02T10:00:00+00:00"
    }


def test_one_description_of_all_nodes_does_not_share_their_faults(tmp_path):
    files = {f"logs/{one.host}_dmesg.txt": one.dmesg(*more) for one, more in servers()}
    files["run.yaml"] = (
        "id: r\nstage: all\nnodes: gpu[01-03]\nstarted: 2026-03-02T10:00Z\nended: 2026-03-02T11:00Z"
    )

    assert judged(tmp_path, sort(tmp_path, files)).nodes == ONLY_THE_SECOND


def test_a_job_in_a_nodes_terminal_log_is_judged_apart_from_its_own_tests(tmp_path):
    files = {f"{one.host}.log": session(one, []) for one, _ in servers()}
    for pair in (("gpu01", "gpu02"), ("gpu01", "gpu03")):
        slower = (
            Server(int(pair[1][-1]) + 10).nccl(*pair).replace(" 46", " 16").replace(" 47", " 17")
        )
        files["gpu01.log"] += f"root@gpu01:~# mpirun all_reduce_perf\n{slower}"
    answer = inspect(written(tmp_path / "delivery", files), tmp_path / "work").answer

    assert answer.signs == ()
    kept = (tmp_path / "work/runs/node_pairs-gpu01-gpu03/gpu01.log").read_text().splitlines()
    lines = files["gpu01.log"].splitlines()
    assert kept == [""] * (len(lines) - slower.count("\n") - 1) + lines[-slower.count("\n") - 1 :]


def test_an_output_of_no_host_in_a_shared_file_is_charged_to_none(tmp_path):
    log = "".join(session(one, []) for one, _ in servers())
    log += f"me@login1:~$ cat old.log\n{Server(9).dmesg(XID)}"
    answer = inspect(written(tmp_path / "delivery", {"putty.log": log}), tmp_path / "work").answer

    assert set(answer.nodes.values()) == {"ok"}
    assert [(sign.node, sign.severity, sign.file) for sign in answer.signs] == [
        ("", "faulty", "putty.log")
    ]


def test_every_format_has_a_stage():
    assert STAGE_OF_FORMAT.keys() == FORMATS.keys()


def test_fresh_files_from_a_clock_in_the_east_do_not_lie_in_the_future(tmp_path):
    there = datetime.now(UTC) + timedelta(hours=8, minutes=50)
    log = f"{there:%Y-%m-%dT%H:%M:%S} gpu01 kernel: {XID}\n"
    folder = written(tmp_path / "sent", {"gpu01/log": log, "gpu01/ib": Server(1).ibstat()})
    os.utime(folder / "gpu01/ib", (there.timestamp(),) * 2)

    inspected = inspect(folder, tmp_path / "work")

    assert [run.description.end <= datetime.now(UTC) for run in inspected.delivery.runs] == [
        True
    ] * 2
    assert inspected.answer.nodes == {"gpu01": "faulty"}
