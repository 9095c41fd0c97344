from pathlib import Path

import pytest

from tests.evidence.formats.saving import BOOT, CARDS, TELEMETRY, facts, prefixed, read

QUERY = "nvidia-smi --query-gpu=timestamp,index,temperature.gpu,power.draw --format=csv"


@pytest.mark.parametrize(
    "prompt",
    [
        *("$ ", "# ", "> ", "+ ", "", "ops@gpu-01:~/logs$ ", "[root@gpu-01 ~]# ", "bash-5.2$ "),
        *("(venv) ops@gpu-01:~$ ", "ops@laptop logs % ", "PS C:\\Users\\ops> ", "❯ "),
        "\x1b]0;ops@gpu-01\x07\x1b[01;32mops@gpu-01\x1b[00m:~$ ",
    ],
)
def test_each_command_gives_a_output(prompt):
    text = f"{prompt}nvidia-smi -L\n{CARDS}{prompt}{QUERY}\n{TELEMETRY}{prompt}sudo dmesg\n{BOOT}"

    reading = read(text)

    formats = [output.format for output in reading.outputs]
    assert formats == ["nvidia-smi-list", "nvidia-smi-csv", "kernel-log"]
    assert reading.warnings == ()


def test_a_last_prompt_without_a_newline_cuts_nothing():
    reading = read(f"$ {QUERY}\n{TELEMETRY}ops@gpu-01:~$ ")

    assert facts(reading) == facts(read(TELEMETRY))
    assert not reading.outputs[0].cut_off


def test_unknown_and_damaged_commands_do_not_stop_the_others():
    text = f"$ ls\nnotes\n$ cat t.csv\nmetric,value\na,1,2\n$ nvidia-smi -L\n{CARDS}"

    reading = read(text)

    assert reading.format == "nvidia-smi-list"
    assert [part.split(":")[0] for part in reading.damaged] == ["`cat t.csv`"]
    assert "`ls`: No reader recognises this text." in reading.warnings


def test_a_command_may_run_on_many_hosts():
    text = f"$ pdsh -w n[1-2] dmesg\n{prefixed('n1: ', BOOT)}{prefixed('n2: ', BOOT)}"
    text += f"$ nvidia-smi -L\n{CARDS}"

    assert [output.node for output in read(text).outputs] == ["n1", "n2", None]


def test_a_host_may_run_many_commands():
    reading = read(prefixed("n1: ", f"+ nvidia-smi -L\n{CARDS}+ dmesg\n{BOOT}"))

    outputs = [(output.node, output.format) for output in reading.outputs]
    assert outputs == [("n1", "nvidia-smi-list"), ("n1", "kernel-log")]


def test_outputs_without_a_prompt_between_them_are_both_read():
    samples = Path(__file__).parent / "samples"
    names = ("osu/three-tests.txt", "perftest/bandwidth-and-latency.txt")
    texts = [(samples / name).read_text() for name in names]

    reading = read("".join(texts))

    assert set(facts(reading)) == {fact for text in texts for fact in facts(read(text))}
    assert any("no prompt between them" in warning for warning in reading.warnings)


@pytest.mark.parametrize("host", ["", "n1: "])
def test_a_filtered_log_is_no_evidence_of_silence(host):
    reading = read(f"$ dmesg | head -2\n{prefixed(host, BOOT)}")

    assert reading.outputs[0].watches == frozenset()
    assert any("filters the log" in warning for warning in reading.warnings)
