import pytest

from tests.evidence.formats.saving import BOOT, TELEMETRY, XID, prefixed, read

HEADINGS = [
    "=== {} ===",
    "##### {} #####",
    "## {}",
    "[{}]",
    "--- dmesg on {} ---",
    "=== {} (10.0.0.7) ===",
    "==========\n{}\n==========",
    "Host: {}",
    "=== Hostname: {} ===",
    "{}",
    "==> logs/{}/out.txt <==",
    "==> {}_dmesg.log <==",
    "+ ssh -o BatchMode=yes root@{} dmesg",
    "2026-09-14 10:00:00 === {} ===",
]


def under(heading, **outputs):
    return "".join(f"{heading.format(host)}\n{text}" for host, text in outputs.items())


def headed(reading):
    return [output.heading and output.heading.host for output in reading.outputs]


@pytest.mark.parametrize("heading", HEADINGS)
def test_each_hosts_lines_are_read_apart_and_keep_their_numbers(heading):
    text = under(heading, wk01=BOOT, wk02=BOOT + XID, wk03=BOOT)

    reading = read(text)

    assert headed(reading) == ["wk01", "wk02", "wk03"]
    assert [bool(output.batches) for output in reading.outputs] == [False, True, False]
    assert {text.splitlines(True)[row["line"] - 1] for row in reading.observations()} == {XID}
    assert not reading.warnings


def test_salt_indents_each_minions_output():
    reading = read(under("{}:", n1=prefixed("    ", TELEMETRY), n2=prefixed("    ", TELEMETRY)))

    assert headed(reading) == ["n1", "n2"]


def test_names_without_numbers_count_over_the_same_report_on_a_whole_machine():
    assert headed(read(under("=== {} ===", ash=BOOT, elm=BOOT))) == ["ash", "elm"]
    assert not any(headed(read(under("=== {} ===", logs=BOOT, cards=TELEMETRY))))


@pytest.mark.parametrize(
    ("fine", "failed", "unreachable"),
    [
        ("{} | CHANGED | rc=0 >>", "{} | FAILED | rc=1 >>", "{} | UNREACHABLE! => {{\n}}"),
        (
            "[1] 10:00:00 [SUCCESS] root@{}:22",
            "[2] 10:00:01 [FAILURE] {} Exited with error code 1",
            "[3] 10:00:09 [FAILURE] {} Timed out, Killed by signal 9",
        ),
    ],
)
def test_ansible_and_pssh_name_their_hosts_for_certain(fine, failed, unreachable):
    text = under(fine, ash=BOOT) + under(failed, elm=BOOT + XID) + under(unreachable, oak="")

    reading = read(f"root@ash:~# ./collect\n{text}")

    assert [(one.node, one.cut_off) for one in reading.outputs] == [("ash", False), ("elm", True)]
    assert reading.addressed == ("ash", "elm", "oak")


@pytest.mark.parametrize(
    "titles",
    [
        ("dmesg", "journalctl"),
        ("GPU 0", "GPU 1"),
        ("gpu0", "gpu1"),
        ("run 1", "run 2"),
        ("Run1", "Run2"),
        ("before", "after"),
        ("mlx5_0", "mlx5_1"),
        ("n1 to n2", "n2 to n3"),
    ],
)
def test_a_test_a_card_or_a_stage_is_no_host(titles):
    assert headed(read(under("=== {} ===", **dict.fromkeys(titles, BOOT)))) == [None]


def test_a_host_with_an_unknown_answer_spoils_no_other():
    reading = read(under("=== {} ===", n1=BOOT, n2="sudo: a password is required\n", n3=BOOT))

    assert (headed(reading), reading.headed) == (["n1", "n3"], ("n1", "n2", "n3"))


def test_one_output_is_not_torn_apart():
    header, first, second = TELEMETRY.splitlines(True)

    reading = read(under("# {}", warm1=header + first, warm2=second))

    assert headed(reading) == [None]


def test_a_job_that_lists_its_hosts_is_not_the_last_ones():
    assert headed(read(f"n1\nn2\n{BOOT}")) == [None]


def test_a_heading_holds_for_a_scripts_commands_and_a_loops_ends_at_the_next_prompt():
    script = f"+ dmesg -T\n{BOOT}+ nvidia-smi --query-gpu=x\n{TELEMETRY}"
    loop = under("=== {} ===", n1=BOOT, n2=BOOT)

    assert headed(read(under("=== {} ===", n1=script, n2=script))) == ["n1", "n1", "n2", "n2"]
    assert headed(read(f"$ for h in n1 n2; do x; done\n{loop}$ dmesg\n{BOOT}")) == [
        "n1",
        "n2",
        None,
    ]


def test_a_filtered_loop_shows_events_and_no_silence():
    loop = under("=== {} ===", n1="", n2=XID)

    reading = read(f"$ for h in n1 n2; do ssh $h dmesg | grep Xid; done\n{loop}")

    assert [(one.heading.host, one.watches) for one in reading.outputs] == [("n2", frozenset())]
