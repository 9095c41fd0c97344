"""Reading side by side: the same result, and a clean end whatever happens."""

import inspect
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest

import evidence
from acceptance.cli import main
from acceptance.cli.working import time_left
from evidence import checking, machine, workers
from evidence.archive import audit
from evidence.errors import InvalidDocument
from evidence.inspection.survey import Survey
from evidence.workers import Step, Workers
from tests.evidence.bench import Bench, listing, table
from tests.evidence.inspecting.supplier import Supplier

MIB = 2**20
#: It has one run, so only its hashing is shared out.
ARCHIVE = Path(__file__).parents[1] / "frozen/0.1.0/archive.zip"


@pytest.fixture
def pools(monkeypatch, tmp_path):
    """Even the smallest input is shared out. Lists each pool's size, and sees that none is left."""
    sizes, start = [], workers._pool
    monkeypatch.setattr(workers, "_pool", lambda count: sizes.append(count) or start(count))
    monkeypatch.setattr(workers, "_WORK_OF_A_PROCESS", 1)
    monkeypatch.setattr(workers, "_SMALLEST_BATCH", 1)
    monkeypatch.setattr(workers, "_LARGEST_BATCH", 1)
    monkeypatch.setattr(workers, "free_memory_bytes", lambda: 2**40)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield sizes
    assert multiprocessing.active_children() == []
    assert list(scratch.iterdir()) == []


@pytest.fixture
def order(tmp_path):
    bench = Bench(tmp_path)
    bench.system("n[1-4]")
    bench.require("job.rate", each="gpu", at_least="90 GB/s")
    bench.require("job.rate", each="gpu", relative_to="peers", at_least="95 %")
    for number in (3, 1, 4, 2, 1):
        rates = table("job.rate", [88 + number, 99], "GB/s", gpu=[0, 1])
        files = {"out.csv": rates, "cards.txt": listing(2 * number, 2 * number + 1)}
        bench.run(files | ({"cut.gz": b"\x1f\x8b\x08"} if number == 4 else {}), node=f"n{number}")
    return ["check", str(bench.write_plan()), str(bench.runs)]


def printed(capsys, *arguments):
    return main([*map(str, arguments)]), *capsys.readouterr()


def last_first(file):
    """Each waits for the next to finish."""
    while file.name != "2" and not file.with_name(str(int(file.name) + 1)).exists():
        time.sleep(0.01)
    file.touch()
    if file.parent.name == "failing" and file.name != "0":
        raise InvalidDocument(f"{file.name} is wrong", "and so on")
    return file.name


def process_of(item):
    return os.getpid()


def die(*arguments):
    assert multiprocessing.parent_process()
    os.kill(os.getpid(), signal.SIGKILL)


def mapped(function, items):
    with Workers(3).map("Reading", function, items, lambda item: [Path(__file__)]) as results:
        yield from results


def test_results_keep_their_order_however_they_finish(pools, tmp_path):
    assert list(mapped(last_first, [tmp_path / name for name in "012"])) == ["0", "1", "2"]


def test_the_error_is_the_first_that_one_process_would_meet(pools, tmp_path):
    (folder := tmp_path / "failing").mkdir()
    results = mapped(last_first, [folder / name for name in "012"])

    assert next(results) == "0"
    with pytest.raises(InvalidDocument) as raised:
        next(results)
    assert str(raised.value) == "1 is wrong\nand so on"
    assert raised.value.problems == ("1 is wrong", "and so on")


def test_a_nodes_runs_go_to_one_process():
    batches = workers._batches("aabccc", [5 * MIB] * 6, together=str)

    assert list(batches) == ["aa", "b", "ccc"]


def test_check_prints_the_same_bytes(pools, order, capsys):
    alone = printed(capsys, *order, "--json", "--jobs", 1)

    assert (alone[0], alone[2], pools) == (1, "", [])
    assert printed(capsys, *order, "--json", "--jobs", 3) == alone
    assert pools == [3]


def test_and_those_are_the_whole_evaluation(order, capsys):
    evaluation = evidence.check(evidence.read_plan(Path(order[1])), Path(order[2]))

    assert printed(capsys, *order, "--json")[1] == json.dumps(evaluation.as_json()) + "\n"


def test_inspect_prints_the_same_bytes(pools, tmp_path, capsys):
    supplier = Supplier(tmp_path)
    boot = "[    0.000000] Linux version 6.8.0-45-generic\n"
    for number in (1, 2, 3):
        xid = f"[ 90.{number}] NVRM: Xid (PCI:0000:1d:00): 79, GPU has fallen off the bus.\n"
        supplier.write(f"gpu0{number}", "dmesg", boot + (xid if number > 1 else ""))
        supplier.write(f"gpu0{number}", "cards", listing(2 * number, 2 * number + 1))
    alone = printed(capsys, "inspect", supplier.sent, "--json", "--jobs", 1)

    assert alone[0] == 1
    assert printed(capsys, "inspect", supplier.sent, "--json", "--jobs", 2) == alone
    assert pools == [2, 2, 2]


def test_no_part_of_a_runs_survey_is_lost_in_joining_it():
    joining = inspect.getsource(Survey.add)

    assert [one.name for one in fields(Survey) if f"later.{one.name}" not in joining] == []


def test_verify_prints_the_same_bytes(pools, capsys):
    alone = printed(capsys, "verify", ARCHIVE, "--json", "--jobs", 1)

    assert '"intact": true' in alone[1]
    assert printed(capsys, "verify", ARCHIVE, "--json", "--jobs", 2) == alone
    assert pools == [2]


@pytest.mark.parametrize("command", ["check", "verify"])
def test_a_killed_process_gives_an_error_and_no_verdict(pools, order, capsys, monkeypatch, command):
    monkeypatch.setattr(checking, "admit", die)
    monkeypatch.setattr(audit, "sha256_of", die)
    arguments = order if command == "check" else ["verify", ARCHIVE]

    status, out, error = printed(capsys, *arguments, "--jobs", 2)

    assert (status, out) == (2, "")
    assert "was stopped, perhaps for lack of memory" in error


def test_the_library_and_so_the_portal_never_fork(pools, order):
    assert evidence.check(evidence.read_plan(Path(order[1])), Path(order[2])).verdict == "fail"
    assert evidence.verify(ARCHIVE).intact
    assert pools == []


def test_a_small_input_stays_in_one_process():
    assert set(mapped(process_of, range(100))) == {os.getpid()}


def test_so_does_any_where_no_pool_can_be_made(pools, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", os.devnull)

    assert set(mapped(process_of, [1, 2, 3])) == {os.getpid()}


@pytest.mark.parametrize(("free_mib", "most"), [(1000, 0), (4000, 1), (16_000, 5)])
def test_long_soaks_are_read_only_as_many_at_once_as_fit(tmp_path, monkeypatch, free_mib, most):
    monkeypatch.setattr(workers, "free_memory_bytes", lambda: free_mib * MIB)
    with (soak := tmp_path / "telemetry").open("wb") as file:
        file.write(b"\x1f\x8b\x08")
        file.truncate(39 * MIB)  # 72 hours of 8 cards, which take 600 MiB to read

    assert workers._processes_for([workers._work_of([soak])] * 64) == most


def test_a_containers_limits_outrank_the_machines(tmp_path, monkeypatch):
    files = {
        "proc/meminfo": "MemAvailable:   900000000 kB\n",
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
        "sys/fs/cgroup/job/memory.max": f"{512 * MIB}\n",
        "sys/fs/cgroup/job/cpu.max": "50000 100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_ROOT", tmp_path)

    assert (machine.usable_cores(), machine.free_memory_bytes()) == (1, 512 * MIB)


SLEEPERS = """
import os, pathlib, sys, time
from evidence import workers
workers._WORK_OF_A_PROCESS = workers._SMALLEST_BATCH = 1
def sleep(item):
    os.write(1, b"started\\n")
    time.sleep(600)
try:
    with workers.Workers(2).map("", sleep, range(9), lambda item: [pathlib.Path()]) as results:
        list(results)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_no_process_outlives_the_command(tmp_path, how):
    with subprocess.Popen(
        [sys.executable, "-c", SLEEPERS],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A test runner in the background passes on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as command:
        try:
            assert [command.stdout.readline() for _ in range(2)] == [b"started\n"] * 2
            os.killpg(command.pid, signal.SIGINT) if how == "Ctrl-C" else command.kill()
            # The pipes end only when every process that holds them has.
            assert command.communicate(timeout=60)[1] == b""
        finally:
            with suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGKILL)
    if how == "Ctrl-C":
        assert (command.returncode, list(tmp_path.iterdir())) == (130, [])


def test_a_terminal_is_shown_the_progress_on_standard_error(order, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    status, out, error = printed(capsys, *order, "--json")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)

    on_a_terminal = printed(capsys, *order, "--json")

    assert error == ""
    assert on_a_terminal[:2] == (status, out)
    assert "Reading the runs: 0 of 5" in on_a_terminal[2]


@pytest.mark.parametrize(
    ("done", "seconds", "words"),
    [(1, 9, ""), (10, 1, ""), (51, 20, "about 20 s left"), (11, 60, "about 9 min left")],
)
def test_the_time_left_follows_from_the_pace(done, seconds, words):
    assert time_left(Step("Reading", done, 100), seconds) == words
