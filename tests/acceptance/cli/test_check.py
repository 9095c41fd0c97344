import json

import pytest

from acceptance.cli import main
from tests.evidence.bench import Bench, table


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.require("job.rate", title="Rate floor", at_least="90 GB/s")
    return bench


def check(bench, *flags):
    return main(["check", str(bench.write_plan()), str(bench.runs), *flags])


@pytest.mark.parametrize(
    ("rate", "status", "verdict"), [(90, 0, "pass"), (89, 1, "fail"), ("N/A", 3, "insufficient")]
)
def test_the_exit_status_is_the_verdict(bench, capsys, rate, status, verdict):
    bench.run(table("job.rate", [rate], "GB/s"))

    assert check(bench, "--json") == status
    assert json.loads(capsys.readouterr().out)["verdict"] == verdict


def test_people_are_shown_the_value_and_its_file(bench, capsys):
    bench.run(table("job.rate", [89], "GB/s"))

    check(bench)

    printed = capsys.readouterr().out
    assert "89 GB/s" in printed
    assert "r1/out.txt" in printed
    assert "taken at their word" in printed


def test_an_unknown_kind_of_record_is_refused(bench, capsys):
    bench.record({"kind": "pardon", "run": "r1"})

    assert check(bench) == 2
    assert "record.yaml: line 1" in capsys.readouterr().err


def test_a_repeated_run_id_is_refused(bench, capsys):
    bench.run("")
    (bench.runs / "r1").rename(bench.runs / "first")
    bench.run("", id="r1")

    assert check(bench) == 2
    assert "`r1` is also used in first" in capsys.readouterr().err
