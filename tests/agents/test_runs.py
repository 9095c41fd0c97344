import hashlib
import os
import shutil
import signal
from pathlib import Path

import pytest

from rackproof_agent.files import read_line
from tests.agents.node import BOOT, XID, read

RATE = "echo metric,value; echo job.rate,100"
NO_XID = {"statistic": "count", "at_most": 0}


def test_output_and_exit_status_pass_through_and_are_kept(node):
    node.tool("work", "echo out; echo err >&2; exit 7")
    folder = node.run("work", "--context", "precision=bf16", status=7)

    assert (node.last.printed(), (folder / "stdout.log").read_text()) == ("out\n", "out\n")
    assert (folder / "stderr.log").read_text() == "err\n"
    described, launch = read(folder / "run.yaml"), read(folder / "agent/launch.json")
    assert (described["exit_code"], described["context"]) == (7, {"precision": "bf16"})
    program = node.bin / "work"
    assert launch["sha256"][str(program)] == hashlib.sha256(program.read_bytes()).hexdigest()
    assert launch["environment"]["RACKPROOF_NODE"] == "n1"
    assert len(launch["visible_devices"]) == 8


def test_a_command_that_does_not_exist_is_a_failed_run(node):
    node.agent("run", "--stage", "load", "--out", node.out, "--idle", 0, "--", "absent", status=127)

    assert read(next(node.out.glob("*/run.yaml")))["status"] == "failed"


def test_only_the_results_that_this_run_wrote_are_kept(node):
    (node.work / "stale.csv").write_text("metric,value\njob.rate,999\n")
    script = "echo 1 >new.csv; echo 2 >run.json; echo 3 >$RACKPROOF_RESULTS/own.txt"
    folder = node.run(script, "--keep", "*.*")

    assert sorted(path.name for path in folder.glob("results/*")) == [
        "new.csv",
        "own.txt",
        "run.json_",
    ]
    assert "not kept: stale.csv" in node.last.said()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_is_aborted_with_what_it_had(node, judge, number):
    script = f"{RATE}; {node.after_a_sample()}; echo job.begun,1; exec sleep 600"
    agent = node.start_run(script)

    agent.send_signal(number)

    assert agent.wait(120) in (128 + number, -signal.SIGKILL)
    assert judge(node, "job.rate", at_least=90) == "insufficient: incomplete_run, missing_run"
    assert judge(node, "job.rate", at_least=200).startswith("fail")
    node.agent("recover")
    closing = read(next(node.out.glob("*/agent/closing.json")))
    assert closing["status"] == "aborted"
    assert {"stdout.log", "telemetry/gpu-001.csv.gz", "before/gpus.csv"} <= closing["files"].keys()


def test_ctrl_c_ends_loads_in_other_groups_and_sessions(node):
    for tool in ("timeout", "setsid"):
        (node.bin / tool).symlink_to(shutil.which(tool))
    node.tool("load", "echo $$ >>loads; exec sleep 600")
    started = "until [ $(cat loads | grep -c .) = 3 ]; do sleep .1; done; echo begun"
    (node.bin / "grep").symlink_to(shutil.which("grep"))
    loads = f"(setsid load &); env -i PATH=$PATH setsid load & ({started}) & timeout 600 load | cat"
    agent = node.start_run(loads)
    ids = [int(line) for line in (node.work / "loads").read_text().split()]

    agent.send_signal(signal.SIGINT)

    try:
        assert agent.wait(120) == 130
    finally:
        left = [
            one for one in ids if (read_line(Path(f"/proc/{one}/cmdline")) or "")[:5] == "sleep"
        ]
        for one in left:
            os.kill(one, signal.SIGKILL)
    assert not left


def test_an_earlier_xid_is_not_this_runs(node, judge):
    node.kernel.write_text(BOOT + XID)
    node.run("true")

    assert judge(node, "kernel.xid", **NO_XID) == "pass"


@pytest.mark.parametrize("trouble", ["echo '[ 99.000000] usb 1-1: reset' >{0}", "rm {0}"])
def test_a_log_that_was_cleared_or_lost_shows_no_silence(node, judge, trouble):
    (node.bin / "rm").symlink_to(shutil.which("rm"))
    node.run(trouble.format(node.kernel))

    assert judge(node, "kernel.xid", **NO_XID).startswith("insufficient")


def test_a_log_that_needs_root_is_said_and_never_passes(node, judge):
    node.tool("dmesg", "echo 'dmesg: read kernel buffer failed' >&2; exit 1")
    node.run("true")

    assert "kernel log: it may need root" in node.last.said()
    assert judge(node, "kernel.xid", **NO_XID) == "insufficient: no_data"


def test_a_missing_run_shows(node, judge):
    folders = [node.run(RATE) for _ in range(3)]
    shutil.rmtree(folders[1])

    assert judge(node, "job.rate", at_least=90) == "insufficient: missing_run"
    assert "number 2 is not here" in judge.evaluation.requirements[0].missing[0].message


def test_a_file_that_was_edited_afterwards_cannot_pass(node, judge):
    folder = node.run(RATE.replace("100", "50"))
    (folder / "stdout.log").write_text("metric,value\njob.rate,100\n")

    assert judge(node, "job.rate", at_least=90) == "insufficient: damaged_file"


def test_marks_measure_recovery(node, judge):
    events = ("first-useful-step", "interrupted", "resumed", "'first useful step'")
    node.run("; sleep .2; ".join(f"rackproof-agent mark {event}" for event in events))

    assert judge(node, "mark.recovery_time", at_least="0.4 s") == "pass"
    assert judge(node, "mark.time_to_first_result", above="0 s") == "pass"
    assert (
        judge(node, "mark.event", where={"event": "resumed"}, statistic="count", equals=1) == "pass"
    )


def test_an_interruption_without_recovery_has_no_time(node, judge):
    node.run("rackproof-agent mark interrupted")

    assert judge(node, "mark.recovery_time", at_most="10 min") == "insufficient: unavailable"


def test_a_mark_outside_a_run_is_refused(node):
    assert "0 runs are being recorded" in node.agent("mark", "resumed", status=2).said()


def test_secrets_stay_on_the_node(node, judge):
    node.environment["WANDB_API_KEY"] = "0123abcd4567efab"
    script = f"{RATE}; echo password=hunter2 Nightjar $WANDB_API_KEY >&2"
    folder = node.run(script, "--redact", "Night[a-z]+")

    everything = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert not [word for word in (b"hunter2", b"Night", b"0123abcd") if word in everything]
    (original,) = node.folder.glob(".local/state/*/n1/private/*/originals/stderr.log")
    assert original.read_text() == "password=hunter2 Nightjar 0123abcd4567efab\n"
    recorded = read(folder / "agent/closing.json")["redacted"]["stderr.log"]
    assert recorded["original_sha256"] == hashlib.sha256(original.read_bytes()).hexdigest()
    assert judge(node, "job.rate", equals=100) == "pass"


def test_a_packed_result_with_a_secret_is_held_back_and_the_run_cannot_pass(node):
    (node.bin / "gzip").symlink_to(shutil.which("gzip"))
    folder = node.run(
        "echo password=hunter2 | gzip >log.gz; echo 1 | gzip >fine.gz", "--keep", "*.gz"
    )

    assert [path.name for path in folder.glob("results/*")] == ["fine.gz"]
    assert read(folder / "run.yaml")["status"] == "failed"


def test_a_job_on_two_nodes_is_one_run(node, judge):
    via = "env RACKPROOF_NODE={node} STAND_IN_FIRST=8 sh -c"
    (node.bin / "cksum").symlink_to(shutil.which("cksum"))
    waiting = f"until [ -s {node.out}/job/n2/telemetry/gpu-001.csv.gz ]; do sleep .1; done; sleep 1"
    folder = node.run(f"{RATE}; {waiting}", "--nodes", "n[1-2]", "--via", via, "--id", "job")

    assert read(folder / "run.yaml")["status"] == "completed"
    assert judge(node, "job.rate", nodes="n[1-2]", each="run", at_least=90) == "pass"
    assert judge(node, "kernel.xid", nodes="n[1-2]", **NO_XID) == "pass"
    assert judge(node, "gpu.temperature", nodes="n[1-2]", each="gpu", at_most="70 °C") == "pass"
    assert len({row.gpu for row in judge.result.values}) == 16


def test_a_job_is_incomplete_until_every_node_has_reported(new_node):
    first, second = new_node("n1"), new_node("n2")
    slurm = {"SLURM_STEP_NODELIST": "n[1-2]", "SLURM_JOB_ID": "41", "SLURM_STEP_ID": "0"}
    first.environment |= slurm
    second.environment |= slurm
    folder = first.run("true", "--together")
    assert read(folder / "run.yaml")["status"] == "aborted"

    shutil.copytree(second.run("exit 3", "--together", status=3) / "n2", folder / "n2")
    first.agent("recover", first.out)

    assert (read(folder / "run.yaml")["status"], read(folder / "run.yaml")["exit_code"]) == (
        "completed",
        3,
    )


def test_nothing_runs_if_another_nodes_agent_does_not_start(node):
    arguments = node.run_arguments("touch ran", "--nodes", "n[1-2]", "--via", "false {node}")

    assert "agent on n2 did not start" in node.agent(*arguments, status=125).said()
    assert not (node.work / "ran").exists()


def test_files_are_kept_when_the_output_folder_holds_the_working_one(node):
    node.out = node.folder

    node.agent(*node.run_arguments("echo 1 >kept.txt", "--keep", "*.txt"))

    assert len(list(node.folder.glob("*/results/kept.txt"))) == 1
