"""Ports, interfaces and disks of a simulated node. The tools' output is synthetic and cut short."""

import csv
import json

import pytest

from rackproof_agent import disks, rdma, sources
from tests.agents.node import read
from tests.portal import ROOT

SAMPLES = ROOT / "tests/evidence/formats/samples"
IB = "sys/class/infiniband"
NO_RISE = {"statistic": "increase", "at_most": 0}


def add_port(node, device, link_layer="InfiniBand", interface=None, counters=True):
    port = f"{IB}/{device}/ports/1"
    node.system({f"{port}/link_layer": link_layer})
    if counters:
        node.system({f"{port}/counters/{name}": 0 for name in rdma._COUNTERS})
    if interface:
        node.system({f"{IB}/{device}/device/net/{interface}/dev_port": 0})
        add_interface(node, interface)


def add_interface(node, name):
    node.system({f"sys/class/net/{name}/device/class": 2})
    node.system({f"sys/class/net/{name}/carrier_down_count": 1})


def add_disks(node, *names):
    node.system({f"sys/block/{name}/device/model": "Simulated" for name in names})


def logged(node, *names):
    """Tools that note how they were called. Returns a function that lists the calls."""
    for name in names:
        node.tool(name, f'echo "{name} $*" >>{node.folder}/calls; echo answer')
    return lambda: set((node.folder / "calls").read_text().splitlines())


def rows(path, metric):
    with path.open() as file:
        return [row for row in csv.DictReader(file) if row["metric"] == metric]


def test_a_counter_that_rises_fails_and_a_full_one_never_passes(node, judge):
    add_port(node, "mlx5_0", interface="ib0")
    add_port(node, "mlx5_1", "Ethernet", "eth2")
    add_interface(node, "eno1")
    node.system({f"{IB}/mlx5_1/ports/1/counters/link_downed": 255})
    symbols = node.root / IB / "mlx5_0/ports/1/counters/symbol_error"
    flaps = node.root / "sys/class/net/eth2/carrier_down_count"

    folder = node.run(f"echo 9 >{symbols}; echo 2 >{flaps}")

    def errors(**where):
        return judge(node, "ib.errors", where=where, **NO_RISE)

    assert errors(link_layer="InfiniBand", kind="link_downed") == "pass"
    assert errors(device="mlx5_0", port="1", kind="symbol") == "fail"
    assert errors(kind="link_downed") == "insufficient: unavailable"
    assert judge(node, "nic.link_downs", where={"device": "mlx5_1"}, **NO_RISE) == "fail"
    assert judge(node, "nic.link_downs", where={"interface": "eno1"}, **NO_RISE) == "pass"
    listed = rows(folder / "after/ports.csv", "nic.link_downs")
    pairs = {row["interface"]: row["device"] for row in listed}
    assert pairs == {"eno1": "", "eth2": "mlx5_1", "ib0": "mlx5_0"}


def test_each_port_is_asked_only_what_suits_it_and_the_fabric_is_not_swept(node):
    add_port(node, "mlx5_0")
    add_port(node, "mlx5_1", "Ethernet")
    add_port(node, "mlx5_2")
    node.system({f"{IB}/mlx5_2/device/physfn/class": 2})
    add_port(node, "other0", counters=False)
    calls = logged(node, "mlxlink", "iblinkinfo", "perfquery", "ibstatus", "ibv_devinfo", "rdma")

    folder = node.run("true")

    assert {call for call in calls() if not call.endswith(("--version", "-V"))} == {
        *("mlxlink -d mlx5_0 -c -m", "mlxlink -d mlx5_1 -c -m", "perfquery -C other0 -P 1"),
        *("iblinkinfo -l -C mlx5_0 -P 1 -D 0 -n 1", "iblinkinfo -l -C other0 -P 1 -D 0 -n 1"),
        *("ibv_devinfo ", "rdma link"),
    }
    assert (
        folder / "after/mlxlink-mlx5_0.txt"
    ).read_text() == "$ mlxlink -d mlx5_0 -c -m\nanswer\n"
    devices = {row["device"] for row in rows(folder / "after/ports.csv", "ib.errors")}
    assert devices == {"mlx5_0", "mlx5_1"}
    (node.bin / "ibstat").unlink()
    assert (node.run("true") / "before/ibstatus.txt").exists()


def test_a_part_whose_tool_fails_is_unavailable_beside_its_neighbours(node):
    add_port(node, "mlx5_0", interface="ib0")
    add_port(node, "mlx5_1", interface="ib1")
    add_interface(node, "usb0")
    for tool in ("mlxlink", "iblinkinfo"):
        node.tool(tool, 'case "$*" in *mlx5_1*) exit 1;; esac; echo answer')
    node.tool(
        "ethtool",
        'case "$*" in *ib1) exit 1;; "-S usb0") echo "no stats available" >&2; exit 94;; esac\n'
        "echo 'NIC statistics:'; echo '     rx_crc_errors_phy: 0'; echo '     rx12_packets: 5'",
    )

    folder = node.run("true")

    for metric in ("ib.bit_error_rate", "link.connected", "nic.link_up", "nic.counter"):
        blanks = rows(folder / "before/unanswered.csv", metric)
        assert {(row["device"], row["value"]) for row in blanks} == {("mlx5_1", "N/A")}
    assert [row["name"] for row in blanks] == ["rx_crc_errors_phy"]
    assert "rx12_packets" not in (folder / "before/ethtool-stats-ib0.txt").read_text()


def test_a_port_that_several_tools_tell_of_is_counted_once(node, judge):
    add_port(node, "mlx5_12", interface="ens1")
    node.system({"sys/class/net/ens1/speed": 400000})
    cable = (SAMPLES / "iblinkinfo/lines.txt").read_text().splitlines()[-1]
    node.tool("iblinkinfo", f"echo '{cable}'")
    node.tool("ibstat", f"cat {SAMPLES}/ibstat/two-ports-one-down.txt")
    node.tool("mlxlink", f"cat {SAMPLES}/mlxlink/infiniband.txt")
    node.tool("rdma", "echo link mlx5_12/1 state ACTIVE physical_state LINK_UP netdev ens1")
    node.tool("ethtool", f"[ $1 = ens1 ] && cat {node.work}/link")
    link = (SAMPLES / "ethtool/up-and-down.txt").read_text().rpartition("Settings for")[0]
    (node.work / "link").write_text(link)

    node.agent("inventory", "--stage", "load", "--out", node.out, "--idle", 0)

    once = {"statistic": "count", "equals": 1}
    assert judge(node, "ib.state", where={"port": 1}, **once) == "pass"
    assert judge(node, "nic.speed", **once) == "pass"
    assert judge.evaluation.configuration["NICs"].startswith("1 × ")
    assert judge(node, "ib.bit_error_rate", where={"device": "mlx5_12"}, below=1) == "pass"
    assert judge(node, "link.connected", where={"dst": "leaf-1"}, equals="true") == "pass"


def test_a_failing_disks_output_is_kept_and_a_silent_disk_never_passes(node, judge):
    add_disks(node, "nvme0n1", "nvme1n1", "nvme1c1n1", "sr0")
    node.system({"sys/block/nvme1c1n1/hidden": 1})
    failing = json.dumps({"smart_status": {"passed": False}})
    node.tool("smartctl", f"case $3 in *0n1) echo '{failing}'; exit 8;; esac; echo {{}}; exit 2")

    node.agent("inventory", "--stage", "load", "--out", node.out, "--idle", 0)

    (folder,) = node.out.iterdir()
    assert read(folder / "smartctl-nvme0n1.json") == json.loads(failing)
    assert [row["device"] for row in rows(folder / "unanswered.csv", "disk.status")] == ["nvme1n1"]
    assert judge(node, "disk.media_errors", at_most=0) == "insufficient: unavailable"


def test_a_disk_whose_tool_hangs_gives_no_answer(node, monkeypatch):
    add_disks(node, "sda")
    node.tool("smartctl", """echo '{"smart_status": {"passed": true}'; sleep 600""")
    for name in ("PATH", "RACKPROOF_SYSTEM_ROOT"):
        monkeypatch.setenv(name, node.environment[name])

    (source,) = disks.sources()

    assert sources.ask(source, timeout=0.2) == (None, "smartctl gave no answer in 0 s")


def test_nvme_cli_stands_in_for_smartctl(node):
    add_disks(node, "nvme0n1", "sda")
    calls = logged(node, "nvme")

    folder = node.run("true")

    assert "nvme smart-log /dev/nvme0n1" in calls()
    assert [row["device"] for row in rows(folder / "after/unanswered.csv", "disk.status")] == [
        "sda"
    ]


@pytest.mark.parametrize(
    ("said", "is_kept"), [("SEL has no entries", True), ("Get SEL Info command failed", False)]
)
def test_an_empty_event_log_is_evidence(node, said, is_kept):
    node.tool("ipmitool", f"echo {said} >&2")

    kept = [path.read_text() for path in node.run("true").glob("after/ipmi-sel.txt")]

    assert kept == ([f"$ ipmitool sel elist\n{said}\n"] if is_kept else [])


def test_only_the_bmcs_events_during_the_run_count(node, judge):
    log = node.work / "sel"
    log.write_text((SAMPLES / "ipmi-sel/history.txt").read_text())
    node.tool("ipmitool", f'[ "$*" = "sel elist" ] && cat {log}')
    node.run("true")
    assert judge(node, "sel.event", statistic="count", at_most=0) == "pass"

    event = " fff | 01/02/2026 | 10:00:00 | Power Supply PS1 Status | Failure detected | Asserted"
    node.run(f"echo '{event}' >>{log}")

    assert judge(node, "sel.event", statistic="count", at_most=0) == "fail"


def test_dcgmi_without_watches_leaves_no_complaint_among_the_evidence(node):
    refusal = "echo 'Error: Health watches not enabled. Please enable watches.'; exit 253"
    node.tool("dcgmi", f"case $1 in health) {refusal};; esac; echo answer")

    assert [path.name for path in node.run("true").glob("after/dcgmi*")] == ["dcgmi-nvlink.txt"]


def test_sudo_is_used_only_when_asked_for_and_never_for_the_workload(node):
    node.tool("dmidecode", '[ "$AS_ROOT" ] && echo answer')
    refusal = "echo 'sudo: a password is required' >&2; exit 1"
    node.tool("sudo", f'case $1$2 in -n*dmidecode) shift; AS_ROOT=1 exec "$@";; esac; {refusal}')

    assert not (node.run("true") / "before/dmidecode.txt").exists()
    folder = node.run('[ -z "$AS_ROOT" ]', "--sudo")

    assert (folder / "after/dmidecode.txt").exists()
    assert (folder / "after/kernel.log").exists()
