"""Several tools' output in one text, and a tool's standard error. All are synthetic."""

from pathlib import Path

import pytest

from evidence.errors import UnknownFormat
from evidence.outputs import Ending
from tests.evidence.formats.saving import CARDS, TABLE, prefixed, read, values, zipped

SAMPLES = Path(__file__).parent / "samples"
CHATTER = "Loading shard of the data set, please wait a little longer\n" * 30_000
CRASH = "Starting up\n./run.sh: line 3: 411 Segmentation fault\nLeft at 12"


def sample(format):
    return min((SAMPLES / format).iterdir()).read_text().rstrip("\n") + "\n"


def formats(text):
    return {output.format for output in read(text).outputs}


@pytest.mark.parametrize("other", ["nccl-tests", "ipmi-sensors", "amd-smi", "lscpu", "superbench"])
def test_a_second_tools_output_is_found_on_either_side(other):
    first, second = sample("nvidia-smi-query"), sample(other)

    assert formats(first + second) == formats(second + first) == {"nvidia-smi-query", other}


def test_a_second_tools_output_is_found_far_down():
    text = sample("nccl-tests") + CHATTER + sample("gpu-burn") + CHATTER

    assert formats(text) == {"nccl-tests", "gpu-burn"}


def test_output_appended_to_a_long_table_is_found():
    text = TABLE + "gpu.power,600,W,0\n" * 30_000 + sample("gpu-burn")

    assert formats(text) == {"measurements", "gpu-burn"}


def test_a_table_after_a_tools_output_is_found():
    assert values(read(sample("nvidia-smi-query") + TABLE.replace("gpu.", "app.")), "app.power")


def test_the_cards_that_a_burn_lists_are_no_inventory():
    assert formats(CARDS + sample("gpu-burn")) == {"gpu-burn"}


@pytest.mark.parametrize(
    ("content", "member", "node"),
    [(CRASH, None, None), (zipped({"e": CRASH}), "e", None), (prefixed("n1: ", CRASH), None, "n1")],
)
def test_an_unknown_text_may_be_a_tools_standard_error(content, member, node):
    with pytest.raises(UnknownFormat):
        read(content)

    (output,) = read(content, errors_of=["nccl-tests"]).outputs

    assert (output.format, output.member, output.node) == ("nccl-tests", member, node)
    assert output.coverage.ending is Ending.OPEN
    assert [(one.severity, one.line) for one in output.coverage.problems] == [("failed", 2)]


def test_a_text_with_no_failure_stays_unknown():
    with pytest.raises(UnknownFormat):
        read("The pump was replaced on Monday.\n", errors_of=["nccl-tests", "pattern"])
