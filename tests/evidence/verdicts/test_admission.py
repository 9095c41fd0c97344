"""What becomes of each file, and what people are told of it."""

import gzip
import hashlib
import json
import random

import pytest

import evidence
from evidence.checking import measure
from evidence.judging.counted_runs import as_evaluated
from evidence.runs.folder import read_runs
from evidence.views.studies.figures import figures_of
from tests.evidence.bench import at, listing, table
from tests.evidence.formats.saving import prefixed, zipped
from tests.evidence.verdicts.test_silence import BOOT, XID
from tests.evidence.whole_runs import WholeRun


def printed(name, **differences):
    return WholeRun("gpu-01", 0, random.Random(1), **differences).write(name).files[name]


def test_every_file_has_a_disposition_and_a_reason(bench):
    bench.require("work.rate", statistic="sum", at_least=1)
    rates = table("work.rate", [5])
    files = {"a.csv": rates, "b.gz": gzip.compress(rates.encode()), "notes.txt": "Ran it twice.\n"}
    bench.run(files | {"logs.7z": b"7z\xbc\xaf\x27\x1c" + bytes(300), "bmc.csv": rates})
    bench.record({"kind": "withheld", "run": "r1", "file": "bmc.csv"})

    evaluation = bench.check()

    fates = {file.path: (file.disposition, bool(file.why)) for file in evaluation.runs[0].files}
    assert fates == {
        "a.csv": ("read", False),
        "b.gz": ("copy", True),
        "bmc.csv": ("withheld", True),
        "logs.7z": ("unreadable", True),
        "notes.txt": ("attachment", True),
    }
    assert (bench.outcome(), bench.result().actual) == ("insufficient: damaged_file, withheld", 5)


def test_an_event_is_named_with_its_card_and_its_member(bench):
    bench.require("kernel.xid", statistic="count", at_most=0)
    cards = table("gpu.model", ["H100"], gpu=[5], bus_id=["0000:18:00.0"])
    bench.run({"logs.zip": zipped({"n1/dmesg": BOOT + XID}), "cards.csv": cards})

    (row,) = bench.result().failed

    assert (row.detail, row.path, row.line) == ("Xid 79 on card 5", "logs.zip/n1/dmesg", 3)


def test_one_cause_is_said_once_with_what_would_settle_it(bench):
    bench.system("gpu-01")
    bench.stage(duration="30 min")
    bench.require("burn.status", each="gpu", equals="OK")
    bench.run(printed("burn.log"), node="gpu-01")

    (doubt,) = bench.result().missing

    assert doubt.message.startswith(
        "Run r1: out.txt covers 10 min, and the stage needs 30 min. Add"
    )


def test_a_short_test_beside_the_whole_one_does_not_hold_it_back(bench):
    bench.system("gpu-01")
    bench.stage(duration="10 min")
    bench.require("burn.status", each="gpu", equals="pass")
    earlier = printed("burn.log", days_off=-1)
    bench.run(
        {"burn.log": printed("burn.log"), "yesterday.log": earlier}, node="gpu-01", minutes=10
    )

    assert bench.outcome() == "pass"
    assert "lies 23 h 50 min before the run" in bench.check().runs[0].files[1].doubts[0]


@pytest.mark.parametrize("name", ["stderr.log", "job-7.err", "whatever"])
def test_a_failure_on_standard_error_belongs_to_its_commands_output(bench, name):
    bench.system("gpu-01")
    bench.require("nccl.busbw", at_least="1 GB/s")
    errors = "mpirun noticed that process rank 1 with PID 7 exited on signal 9 (Killed).\n"
    bench.run({"stdout.log": printed("nccl.log"), name: errors}, node="gpu-01")

    assert bench.outcome() == "insufficient: tool_failure"


@pytest.mark.parametrize(
    ("frozen", "claimed", "shown", "state"),
    [
        ("550.90.07", "550.90.07", "550.90.7", "valid"),
        ("550.90.07", "550.90.07", "535.104.05", "different_configuration"),
        ("550", "550", "550.90.07", "valid"),
        ("12.10", "12.1", "12.10", "different_configuration"),
    ],
)
def test_the_files_outrank_the_claimed_driver(bench, frozen, claimed, shown, state):
    bench.stage(frozen={"driver": frozen})
    bench.require("work.rate", at_least=1)
    files = {"rates": table("work.rate", [5]), "before/v": table("driver.version", [shown])}
    bench.run(files, context={"driver": claimed})

    assert bench.states() == [state]


@pytest.mark.parametrize(
    ("statistic", "bound", "outcome", "actual"),
    [
        ("mean", {"at_most": "9 ms"}, "pass", 2),
        ("p99", {"at_most": "9 ms"}, "pass", 8),
        ("max", {"at_most": "9 ms"}, "fail", 30),
        ("p95", {"at_most": "9 ms"}, "insufficient: no_data", None),
        ("min", {"at_least": "1 ms"}, "insufficient: no_data", None),
        ("min", {"at_most": "9 ms"}, "pass", 2),
    ],
)
def test_a_reported_figure_stands_in_for_no_other(bench, statistic, bound, outcome, actual):
    bench.require("storage.latency", statistic=statistic, **bound)
    labels = {"stat": ["avg", "max", "stddev", ""], "percentile": ["", "", "", "99.000000"]}
    bench.run(table("storage.latency", [2, 30, 0.1, 8], "ms", **labels))

    assert (bench.outcome(), bench.result().actual) == (outcome, actual)


@pytest.mark.parametrize(
    ("values", "outcome"),
    [([-3], "insufficient: unavailable"), ([2, -3], "insufficient: unavailable"), ([2], "pass")],
)
def test_an_impossible_value_is_no_reading(bench, values, outcome):
    bench.require("rdma.latency", at_most="3 us")
    bench.run(table("rdma.latency", values, "us"))

    assert bench.outcome() == outcome


def test_a_nodes_figure_needs_all_its_cards(bench):
    bench.require("gpu.temperature", statistic="max", at_most="85 degC")
    bench.run(table("gpu.temperature", [60], "degC", gpu=[0]))

    assert bench.outcome() == "insufficient: missing_subject"


def test_a_total_beside_its_parts_is_not_added_to_them(bench):
    bench.require("storage.bandwidth", statistic="sum", at_least="10 GB/s")
    bench.run(table("storage.bandwidth", [3, 3, 6], "GB/s", job=["a", "b", "All clients"]))

    assert (bench.outcome(), bench.result().actual) == ("fail", 6)


def opening(number, previous):
    told = {"type": "agent_opening", "version": 1, "agent": "0", "trial": "", "spool": "s"}
    digest = previous and hashlib.sha256(previous.encode()).hexdigest()
    told |= {"number": number, "previous": digest, "node": "n1", "parts": ["n1"], "run": {}}
    return json.dumps(told)


@pytest.mark.parametrize(
    ("entries", "outcome"),
    [
        ([], "insufficient: missing_run"),
        ([{"kind": "agreed", "at": at(90)}], "pass"),
        ([{"kind": "repair", "node": "n1", "at": at(90)}], "pass"),
        (
            [{"kind": "agreed", "at": at(90)}, {"kind": "admitted", "run": "r1"}],
            "insufficient: missing_run",
        ),
    ],
)
def test_a_run_missing_from_an_agents_numbering_matters_while_it_would_count(
    bench, entries, outcome
):
    bench.require("work.rate", at_least=1)
    first, third = opening(1, None), opening(3, "the second")
    for text in (first, third, opening(4, third)):
        bench.run({"rates": table("work.rate", [5]), "agent/opening.json": text})
    bench.record(*entries)

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    "entry",
    [
        {"kind": "void", "run": "r9"},
        {"kind": "repair", "node": "n7", "at": at(40)},
        {"kind": "repair", "node": "n1", "at": at(40), "stages": ["lode"]},
        {"kind": "format_corrected", "run": "r1", "file": "gone.log", "format": "fio"},
    ],
)
def test_an_entry_that_matches_nothing_is_not_passed_over(bench, entry):
    bench.require("work.rate", at_least=1)
    bench.run(table("work.rate", [5]))
    bench.record(entry)

    assert bench.outcome() == "insufficient: unmatched_record"


@pytest.mark.parametrize("path", ["r2/run.yaml.txt", "r1/more/run (1).yaml", "r2/rates.csv"])
def test_a_run_that_cannot_be_found_is_refused(bench, path):
    bench.require("work.rate", at_least=1)
    bench.run(table("work.rate", [5]))
    (file := bench.runs / path).parent.mkdir()
    file.write_text(table("work.rate", [0]))

    with pytest.raises(evidence.EvidenceError, match=path.split("/")[0]):
        bench.check()


def test_where_the_plan_only_counts_its_nodes_the_runs_name_them(bench):
    bench.plan["system"]["nodes"] = {"count": 2}
    bench.require("kernel.xid", statistic="count", at_most=0)
    for node in ("gpu-01", "gpu-02"):
        bench.run(printed("journal.txt"), node=node, start=0)

    assert bench.check().nodes == {"gpu-01": "pass", "gpu-02": "insufficient"}


def test_pages_count_the_runs_that_the_evaluation_counted(bench):
    bench.stage("alone", gpus_per_node=1)
    bench.plan["analyses"] = [{"kind": "scaling", "stage": "load", "base": "alone"}]
    bench.require("scaling.efficiency", each="run", at_least="90 %")
    for stage, rate, driver in (("alone", 100, "550.54.15"), ("load", 200, "570.86.10")):
        files = {"rates": table("train.throughput", [rate], "tokens/s"), "cards": listing(1, 2)}
        bench.run(files | {"driver": table("driver.version", [driver])}, stage=stage)
    plan, evaluation = evidence.read_plan(bench.write_plan()), bench.check()
    measured = [measure(plan, run, None) for run in read_runs(bench.runs).runs]

    rows = {row.metric: row for row in figures_of(plan, as_evaluated(plan, measured, evaluation))}

    assert evaluation.verdict == "insufficient"
    assert rows["scaling.efficiency"].values == []
    assert "valid runs of stage alone" in rows["scaling.efficiency"].lacks[0]


@pytest.mark.parametrize(
    ("prompt", "outcome"),
    [
        ("root@n1:~# dmesg", "pass"),
        ("[ops@n2 ~]$ sudo dmesg -T", "insufficient: another_node, no_data"),
        ("ops@n2:~$ ssh n1 dmesg", "pass"),
        ("ops@n1:~$ ssh root@n2 dmesg", "insufficient: another_node, no_data"),
        ("ops@n2:~$ cat saved.log", "pass"),
        ("ops@laptop:~$ dmesg", "pass"),
    ],
)
def test_a_prompt_names_the_node_that_its_command_ran_on(bench, prompt, outcome):
    bench.system("n[1-2]")
    bench.stage(nodes="n1")
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run(f"{prompt}\n{BOOT}")

    assert bench.outcome() == outcome


def burnt_alone(card, rate):
    rows = (
        f"{n}0.0%  proc'd: {n * 900} ({rate + n} Gflop/s)   errors: 0   temps: 68 C"
        for n in range(1, 11)
    )
    return listing(card) + "\n".join([*rows, "Tested 1 GPUs:", "\tGPU 0: OK", ""])


def test_a_run_that_ends_when_it_starts_still_has_a_last_reading(bench):
    bench.require("burn.rate", each="gpu", statistic="last", at_least="51005 Gflop/s")
    bench.run(
        {"cards": listing(1, 2), "a": burnt_alone(1, 51000), "b": burnt_alone(2, 51000)}, minutes=0
    )

    assert bench.outcome() == "pass"


def test_cards_that_each_burn_alone_are_told_by_their_uuid(bench):
    bench.require("burn.rate", each="gpu", at_least="50 TFLOP/s")
    bench.run({"cards": listing(1, 2), "a": burnt_alone(1, 51000), "b": burnt_alone(2, 44000)})

    assert (bench.outcome(), [row.subject for row in bench.result().failed]) == (
        "fail",
        ["n1, card 1"],
    )


def test_a_copy_that_lost_its_header_is_still_a_copy(bench):
    bench.system("gpu-[01-02]")
    bench.require("nccl.busbw", at_least="1 GB/s")
    bench.run(log := printed("nccl.log"), node="gpu-01")
    bench.run("".join(log.splitlines(keepends=True)[4:]), node="gpu-02")

    assert bench.outcome() == "insufficient: counted_twice"


@pytest.mark.parametrize(
    ("minutes", "outcome"), [(5, "pass"), (-43_200, "insufficient: another_time, missing_subject")]
)
def test_the_times_in_front_of_its_lines_date_an_output(bench, minutes, outcome):
    bench.system("gpu-01")
    bench.require("nccl.busbw", at_least="1 GB/s")
    bench.run(prefixed(f"{at(minutes)} ", printed("nccl.log")), node="gpu-01")

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("last_minute", "ending", "outcome"),
    [
        (10, "", "pass"),
        (10, " [2026-03-02 10:1", "pass"),
        (8, "", "insufficient: missing_subject, too_short"),
    ],
)
def test_training_that_a_timeout_ends_must_have_lasted(bench, last_minute, ending, outcome):
    bench.stage(duration="10 min", ok_exit_codes=[0, 124])
    bench.require("train.step_time", each="run", at_most="3 s")
    steps = printed("train.log").splitlines(keepends=True)[: 6 * last_minute]
    bench.run("".join(steps) + ending, minutes=10, exit_code=124)

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("labels", "outcome"),
    [
        ({"server": "n2"}, "insufficient: missing_subject"),
        ({"server": ["vllm-a", "vllm-b"]}, "pass"),
        ({"Pass/Fail": ["PASS", "FAIL"]}, "insufficient: tool_failure"),
        ({"statistic": "average"}, "insufficient: no_data"),
    ],
)
def test_a_tables_usual_headings_are_understood(bench, labels, outcome):
    bench.system("n[1-2]")
    bench.stage(nodes="n1")
    bench.require("app.wait", statistic="max", at_most="9 ms")
    bench.run(table("app.wait", [2, 3], "ms", **labels))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("command", "outcome"), [("", "insufficient: no_data"), ("ib_write_bw -b", "pass")]
)
def test_both_directions_added_up_meet_a_floor_only_if_that_was_agreed(bench, command, outcome):
    bench.stage(command=command)
    bench.require("rdma.bandwidth", at_least="350 Gb/s")
    bench.run(table("rdma.bandwidth", [389], "Gb/s", direction="bidirectional"))

    assert bench.outcome() == outcome


def test_a_collective_of_nodes_with_one_card_is_not_taken_for_the_first_nodes_card(bench):
    bench.system("n[1-2]", gpus=1)
    bench.require("nccl.busbw", each="run", at_least="350 GB/s")
    ranks = (f"#  Rank {n} Group  0 Pid 7 on n{n + 1} device  0 [0x18] H100" for n in range(2))
    lines = [
        "# nThread 1 nGpus 1 minBytes 1024 maxBytes 1024 step: 2(factor) validation: 1",
        *ranks,
        "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong",
        "1024 256 float sum -1 9 400 400 0 9 400 400 0",
        "# Out of bounds values : 0 OK",
        "# Avg bus bandwidth    : 400",
    ]
    bench.run({"n1/stdout.log": "\n".join(lines) + "\n"}, nodes="n[1-2]")

    assert bench.outcome() == "pass"
