"""The fabric tools' readers. The samples are synthetic, laid out as each tool's source prints."""

import pytest

from evidence.formats import commands
from evidence.outputs import Severity

LEAF, ADAPTER = "0x00bb000000000001", "0x00aa000000000002"


def rows(parsed, *metrics):
    found = (o for o in parsed.observations if not metrics or o["metric"] in metrics)
    return sorted(((o["metric"], sorted(o["labels"].items()), o["value"]) for o in found), key=repr)


@pytest.mark.parametrize(
    ("name", "infiniband", "ethernet"),
    [
        ("ibstat/two-ports-one-down.txt", ["Active"], ["Down"]),
        ("ibstatus/one-up-one-down.txt", ["Initializing"], ["Down"]),
        ("ibv-devinfo/verbose-two-ports.txt", ["Active"], ["Down"]),
        ("rdma-link/mixed.txt", ["Active", "Down"], ["Active"]),
        ("rdma-link/mixed.json", ["Active", "Down"], ["Active"]),
        ("mlxlink/infiniband.txt", ["Active"], []),
        ("mlxlink/ethernet-unplugged.txt", [], ["Down"]),
    ],
)
def test_every_tool_gives_a_ports_state_and_link_layer_alike(
    parse, sample, name, infiniband, ethernet
):
    parsed = parse(sample(name))

    assert parsed.values("ib.state", link_layer="InfiniBand") == infiniband
    assert parsed.values("ib.state", link_layer="Ethernet") == ethernet
    assert {o["metric"] for o in parsed.observations if "link_layer" not in o["labels"]} <= {
        "ib.firmware"
    }


def test_a_rate_is_the_whole_ports(parse, sample):
    verbose = parse(sample("ibv-devinfo/verbose-two-ports.txt"))

    assert verbose.values("ib.rate") == [400, 25]
    assert verbose.values("ib.mtu") == [4096, 1024]
    assert parse(sample("mlxlink/infiniband.txt")).values("ib.rate") == [200]


def test_mlxlink_says_the_same_as_text_and_as_json(parse, sample):
    parsed = parse(sample("mlxlink/infiniband.txt"))

    assert parsed.values("ib.bit_error_rate") == [15e-255, 2e-14, 3e-9]
    assert parsed.values("ib.errors", kind="effective_physical") == [12]
    assert parsed.values("optic.rx_power", lane="1") == [-3.515]
    assert rows(parsed) == rows(parse(sample("mlxlink/infiniband.json")))


def test_an_ethernet_link_without_autonegotiation_is_up(parse, sample):
    text = sample("mlxlink/infiniband.txt").replace("IB-NDR", "400G")
    parsed = parse(text.replace(": LinkUp", ": ETH_AN_FSM_ENABLE"))

    assert parsed.values("ib.physical_state", link_layer="Ethernet") == ["LinkUp"]
    assert parsed.values("ib.rate") == [400]


def test_mlxlinks_complaint_is_an_error_only_on_a_link_that_is_up(parse, sample):
    text = sample("mlxlink/infiniband.txt").replace("No issue was observed", "Bad signal integrity")

    assert parse(text.replace(": 0\nGroup", ": 15\nGroup")).values("tool.error") == [
        "Bad signal integrity"
    ]
    assert parse(sample("mlxlink/ethernet-unplugged.txt")).values("tool.error") == []


@pytest.mark.parametrize(
    ("command", "name", "labels"),
    [
        (
            "sudo mlxlink -d mlx5_3 -c -m",
            "mlxlink/infiniband.txt",
            {"device": "mlx5_3", "port": "1"},
        ),
        (
            "mstlink --device=/dev/mst/sw0 -p 7 --json",
            "mlxlink/infiniband.json",
            {"device": "sw0", "port": "7"},
        ),
        ("for d in a b; do mlxlink -d $d; done", "mlxlink/infiniband.txt", {"device": None}),
        (
            "perfquery -x -C mlx5_3 -P 1",
            "perfquery/extended.txt",
            {"device": "mlx5_3", "lid": "12"},
        ),
        ("perfquery -x -C mlx5_3 12 1", "perfquery/extended.txt", {"device": None, "lid": "12"}),
        (
            "/usr/sbin/ethtool -S ens1 2>&1 | tee log",
            "ethtool-stats/mlx5.txt",
            {"interface": "ens1"},
        ),
        ("ethtool -S ens1; ethtool -S ens2", "ethtool-stats/mlx5.txt", {"interface": None}),
        ("iblinkinfo -l -C mlx5_3", "iblinkinfo/lines.txt", {"device": None}),
    ],
)
def test_the_command_above_an_output_names_its_device(parse, sample, command, name, labels):
    parsed = parse(f"$ {command}\n{sample(name)}")

    assert len(parsed.observations) == len(parse(sample(name)).observations)
    for observation in parsed.observations:
        assert {name: observation["labels"].get(name) for name in labels} == labels


def test_options_are_told_from_operands():
    given = commands.arguments("sudo smartctl -d nvme -x '/dev/nvme0' > out", "smartctl", ["-d"])

    assert (given.operands, given.value("-d"), given.has("-x")) == (("/dev/nvme0",), "nvme", True)


def test_one_adapters_own_link_is_whole_without_its_far_end(parse, sample):
    own = sample("iblinkinfo/lines.txt").splitlines(True)[-1]
    parsed = parse(f"$ iblinkinfo -l -C mlx5_0 -P 1 -D 0\n{own}")

    assert parsed.values("ib.rate", device="mlx5_0", port="1", dst="leaf-1") == [400]
    assert parsed.values("ib.state", link_layer="InfiniBand") == ["Active"]
    assert parse(own).cut_off
    assert not parsed.cut_off


@pytest.mark.parametrize(
    "name", ["ibnetdiscover/ports.txt", "iblinkinfo/lines.txt", "iblinkinfo/blocks.txt"]
)
def test_every_walk_of_the_fabric_gives_the_same_cables(parse, sample, name):
    parsed, topology = parse(sample(name)), parse(sample("ibnetdiscover/one-leaf.txt"))

    assert topology.values("ib.rate", src_guid=LEAF, src_port="2", dst_guid=ADAPTER) == [100]
    assert rows(parsed, "ib.rate", "ib.width") == rows(topology, "ib.rate", "ib.width")
    assert parsed.values("link.connected", src="leaf-1", src_port="3") == [False]
    assert parsed.coverage.hosts == ()


def test_ports_pasted_with_spaces_for_tabs_are_no_ranks(parse, sample):
    text = sample("ibnetdiscover/one-leaf.txt").partition("\nvendid=0x2c9\ndevid=0x1021")[0]
    ports = text[text.index("Switch") :]

    parsed = parse(f"switchguid=0xbb000000000001\n{ports.expandtabs()}")

    assert parsed.values("ib.rate", src="leaf-1", rank=None) == [400, 100]


def test_a_link_whose_peer_does_not_answer_is_not_known_to_be_connected(parse, sample):
    text = sample("iblinkinfo/blocks.txt").replace(
        '12    1[  ] "gpu-01 mlx5_0" ( )', '"Port not available"'
    )

    assert parse(text).values("link.connected", src="leaf-1", src_port="1") == [None]


def test_ibqueryerrors_leaves_out_a_switchs_total(parse, sample):
    parsed = parse(sample("ibqueryerrors/two-bad-ports.txt"))

    assert parsed.values("ib.errors", src_guid=LEAF) == [31, 4]
    assert parsed.values("ib.counter", src="gpu-02 mlx5_0", kind="transmit_wait") == [81234]
    assert parsed.values("fabric.ports") == [5, 2]


def test_counters_that_ibqueryerrors_hides_are_in_doubt(parse, sample):
    text = sample("ibqueryerrors/two-bad-ports.txt")
    text = text.replace("Thresholds: ", "Thresholds: [SymbolErrorCounter = 10][VL15Dropped = 0]")
    parsed = parse(text.replace("Suppressed:", "Suppressed: PortXmitWait LinkDownedCounter"))

    assert [problem.labels["kind"] for problem in parsed.left_out] == ["symbol", "link_downed"]


def test_ibdiagnet_counts_from_its_summary_and_tells_of_skipped_checks(parse, sample):
    text = sample("ibdiagnet/slow-link.log")
    skipping = parse("".join(line for line in text.splitlines(True) if "Port Counters" not in line))

    assert parse(text).values("fabric.errors") == [0, 0, 14, 1]
    assert parse(text).coverage.span.first.isoformat() == "2026-03-02T11:05:00+01:00"
    assert [problem.severity for problem in skipping.coverage.problems] == [Severity.SKIPPED]


def test_ethtool_has_no_speed_for_a_link_that_is_down(parse, sample):
    parsed = parse(sample("ethtool/up-and-down.txt"))

    assert parsed.values("nic.speed") == [400000, None]
    assert parsed.values("nic.link_up") == parsed.values("nic.autonegotiation") == [True, False]


def test_counters_of_one_name_stay_apart(parse):
    parsed = parse("NIC statistics:\n     drops: 4\n     drops: 9\n     [0]: rx_drops: 1\n")

    assert parsed.values("nic.counter", name="drops", repeat="2") == [9]
    assert parsed.values("nic.counter", name="[0]: rx_drops") == [1]


@pytest.mark.parametrize("form", ["txt", "keyvalue", "json", "json0"])
def test_lldp_names_the_switch_port_in_every_form(parse, sample, form):
    parsed = parse(sample(f"lldp/two-neighbours.{form}"))

    ends = [
        [o["labels"][name] for name in ("src_port", "dst", "dst_port")]
        for o in parsed.find("link.connected")
    ]
    assert ends == [["ens1", "leaf-1", "swp12"], ["ens2.5", "leaf-2", "et-0/0/12"]]
    assert parsed.values("link.vlan") == [101, 102]
    assert parsed.values("link.max_frame") == [9216, 9216]


@pytest.mark.parametrize(("name", "scale"), [("iperf3/parallel.txt", 1), ("iperf3/tcp.json", 1e9)])
def test_iperf3_gives_the_sum_of_its_streams(parse, sample, name, scale):
    parsed = parse(sample(name))

    assert parsed.values("net.bandwidth") == [48 * scale, 47.8 * scale]
    assert parsed.values("net.interval_bandwidth") == [47 * scale, 49 * scale]
    assert parsed.values("net.retransmits") == [12]
    assert parsed.coverage.span.seconds == 2


def test_iperf3_keeps_two_directions_apart(parse, sample):
    parsed = parse(sample("iperf3/udp-both-ways.txt"))

    assert parsed.values("net.bandwidth", side="receiver", direction="to_server") == [899]
    assert parsed.values("net.lost", side="receiver", direction="to_client") == [7770]


def test_an_interrupted_iperf3_has_failed_and_its_unheard_side_is_no_rate(parse, sample):
    text = sample("iperf3/parallel.txt").replace("11.1 GBytes  47.8 Gbits", "0.00 Bytes  0.00 bits")
    parsed = parse(
        "iperf3: interrupt - the client has terminated\n" + text.replace("iperf Done.", "")
    )

    assert parsed.values("net.bandwidth") == [48]
    assert [problem.severity for problem in parsed.coverage.problems] == [Severity.FAILED]


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("ethtool/up-and-down.txt", "\tLink detected: no"),
        ("ibdiagnet/slow-link.log", "-I- Speed / Width"),
        ("iblinkinfo/blocks.txt", "CA: gpu-01"),
        ("iblinkinfo/lines.txt", '0x00aa000000000001 "'),
        ("ibnetdiscover/one-leaf.txt", "caguid=0xaa000000000002"),
        ("ibnetdiscover/ports.txt", "CA    13  1 0x00aa000000000002 2x"),
        ("ibqueryerrors/two-bad-ports.txt", "## Summary"),
        ("ibstatus/one-up-one-down.txt", "\tstate:\t\t 1"),
        ("ibv-devinfo/verbose-two-ports.txt", "\t\tport:\t2"),
        ("iperf3/parallel.txt", "[SUM]   0.00-2.00   sec  11.1"),
        ("iperf3/tcp.json", '"sum_received"'),
        ("lldp/two-neighbours.txt", "    PortDescr:    et"),
        ("lldp/two-neighbours.keyvalue", "lldp.ens2.5.port.descr"),
        ("mlxlink/infiniband.txt", "Link Down Counter"),
        ("perfquery/basic.txt", "PortRcvErrors"),
        ("perfquery/extended.txt", "SymbolErrorCounter"),
    ],
)
def test_an_output_that_stops_between_lines_is_cut(parse, sample, name, lost):
    start, found, _ = sample(name).partition(lost)

    assert found
    assert parse(start).cut_off


def test_a_filtered_list_of_ports_is_not_whole(parse, sample):
    assert parse(f"$ rdma link | grep ACTIVE\n{sample('rdma-link/mixed.txt')}").cut_off


@pytest.mark.parametrize(
    "text",
    [
        "$ mlxlink -d mlx5_3 -c\n-E- Failed to open device: mlx5_3\n",
        '$ mlxlink -d mlx5_3 --json\n{"status" : {"code" : 1, "message" : "No such device"}}\n',
        "$ ethtool -S ens3\nCannot get stats strings information: No such device\n",
        "$ ethtool ens3\nnetlink error: no device matches name (offset 24)\n",
        "$ iblinkinfo -C mlx5_3 -D 0\nFailed to open mlx5_3 port 0\n",
        "perfquery: iberror: failed: classportinfo query\n",
        "No IB devices found\n",
        "Fatal error:  device '*': sys files not found (/sys/class/infiniband/*/ports)\n",
    ],
)
def test_a_tools_own_failure_is_an_error_and_a_doubt(parse, text):
    parsed = parse(text)

    assert len(parsed.find("tool.error")) == 1
    assert parsed.left_out
