import pytest

from evidence.hosts import name_some
from tests.evidence.formats.saving import BOOT, CARDS, TELEMETRY, XID, facts, prefixed, read


def interleaved(**outputs):
    columns = [prefixed(f"{host}: ", text).splitlines(True) for host, text in outputs.items()]
    return "".join(line for lines in zip(*columns, strict=True) for line in lines)


def temperatures(reading):
    rows = (row for row in reading.observations() if row["metric"] == "gpu.temperature")
    return [(row["labels"]["node"], row["value"], row["line"]) for row in rows]


@pytest.mark.parametrize(
    "hosts", [("gpu-01", "gpu-02"), ("10.0.0.7", "10.0.0.8"), ("ash", "elm"), ("n1.dc.test", "N2")]
)
def test_interleaved_hosts_are_regrouped(hosts):
    one, two = hosts

    reading = read(interleaved(**{one: TELEMETRY, two: TELEMETRY.replace(" 64,", " 88,")}))

    assert [output.node for output in reading.outputs] == [one, two]
    assert temperatures(reading) == [(one, 61, 3), (one, 64, 5), (two, 61, 4), (two, 88, 6)]


@pytest.mark.parametrize(("rule", "count"), [("-" * 15, " (2)"), ("-" * 16, "")])
def test_a_folded_block_stands_for_each_of_its_hosts(rule, count):
    text = f"{rule}\ngpu-[01,03]{count}\n{rule}\n{BOOT}{rule}\ngpu-02\n{rule}\n{BOOT}{XID}"

    reading = read(text)

    assert [output.node for output in reading.outputs] == ["gpu-01", "gpu-03", "gpu-02"]
    assert [row["labels"]["node"] for row in reading.observations()] == ["gpu-02"]


def test_an_unreachable_host_is_reported_and_supplies_nothing():
    text = prefixed("gpu-01: ", BOOT) + (
        "gpu-02: ssh: connect to host gpu-02 port 22: No route to host\n"
        "pdsh@login: gpu-02: ssh exited with exit code 255\n"
    )

    reading = read(text)

    assert [output.node for output in reading.outputs] == ["gpu-01"]
    assert "exit code 255" in reading.warnings[0]


def test_a_host_whose_command_failed_is_cut_off():
    text = interleaved(n1=BOOT, n2=BOOT) + "clush: n2: exited with exit code 255\n"

    assert [output.cut_off for output in read(text).outputs] == [False, True]


def test_a_damaged_host_does_not_stop_the_others():
    reading = read(interleaved(n1=TELEMETRY, n2=TELEMETRY.replace(" 64,", " 6x4,")))

    assert [output.node for output in reading.outputs] == ["n1"]
    assert reading.damaged == (
        "n2: Line 6, temperature.gpu: '6x4' is not a number, but its unit is degC.",
    )


@pytest.mark.parametrize(
    "text",
    [
        "NVRM: Xid (PCI:0000:3b:00): 48, pid=811\nNVRM: Xid (PCI:0000:3b:00): 63, pid=811\n",
        "kernel: NVRM: Xid (PCI:0000:3b:00): 48, pid=811\n",
        "nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 12028, Non-fatal, Link 3\n",
    ],
)
def test_a_driver_is_not_a_host(text):
    (output,) = read(text).outputs

    assert output.node is None
    assert output.batches


def test_tasks_that_each_print_an_inventory_stay_apart():
    reading = read(interleaved(**{"0": CARDS, "1": CARDS.replace("aa0", "bb0")}))

    uuids = [row for row in reading.observations() if row["metric"] == "gpu.uuid"]
    assert [(row["labels"]["rank"], row["value"][-4:]) for row in uuids] == [
        ("0", "aa00"),
        ("0", "aa01"),
        ("1", "bb00"),
        ("1", "bb01"),
    ]


def test_hosts_times_and_ranks_may_be_stacked():
    text = prefixed("2026-04-07T09:15:00Z gpu-01: [1,0]<stdout>:", TELEMETRY)

    assert facts(read(text), without=["node"]) == facts(read(TELEMETRY))


def test_a_single_name_is_never_hidden():
    assert name_some("abcd", 3) == "a, b, c and d"
    assert name_some("abcde", 3) == "a, b, c and 2 more"
