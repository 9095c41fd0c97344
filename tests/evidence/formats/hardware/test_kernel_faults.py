"""Host faults in kernel logs. Synthetic, in the words of Linux 5.15 to 6.16."""

import pytest

from evidence.formats import read_file
from evidence.plan.choices import WORDS

BOOT = (
    "Linux version 6.8.0-45-generic",
    "pci 0000:00:00.0: [8086:09a2] type 00 class 0x088000",
    "EXT4-fs (nvme0n1p2): mounted filesystem with ordered data mode",
    "sd 2:0:0:0: [sda] Attached SCSI disk",
    "sd 9:0:0:0: [sdb] Attached SCSI removable disk",
)
FIRMWARE = "{1}[Hardware Error]: "
FATAL, PCIE = FIRMWARE + "event severity: fatal", FIRMWARE + "  section_type: PCIe error"
DPC = "pcieport 0000:48:01.0: DPC: "
AMDGPU = "amdgpu 0000:4c:00.0: amdgpu: "


def dmesg(*messages, uptime=4000):
    return "".join(f"[{uptime + n:5}.000000] {line}\n" for n, line in enumerate(messages))


def events(parse, text):
    return [
        (one["metric"], one["value"]) for one in parse(dmesg(*BOOT, uptime=0) + text).observations
    ]


@pytest.mark.parametrize(
    ("messages", "metric", "value"),
    [
        (["I/O error, dev sda, sector 2881 op 0x0:(READ)"], "nvme", "io_error"),
        (["sd 3:0:0:0: [sdc] tag#4 Sense Key : Medium Error [current]"], "nvme", "io_error"),
        (["ata3.00: failed command: READ FPDMA QUEUED"], "nvme", "io_error"),
        (["md/raid10:md0: Disk failure on sdd1, disabling device."], "nvme", "left_array"),
        (["EXT4-fs error (device md0): ext4_find_entry:1683: x"], "host", "file_system_error"),
        (["XFS (sda1): metadata I/O error in x at daddr 0x2"], "host", "file_system_error"),
        (["Memory failure: 0x2f81a3c: recovery action for huge page: Recovered"], "edac", 1),
        (["watchdog: CPU3: Watchdog detected hard LOCKUP on cpu 41"], "host", "hard_lockup"),
        (["mce: [Hardware Error]: Machine check events logged"], "host", "hardware_error_logged"),
        (
            ["temperature is above threshold, cpu clock is throttled (total events = 219)"],
            "cpu_throttled",
            219,
        ),
        ([FATAL, PCIE], "aer", "fatal"),
        ([FATAL, PCIE, FIRMWARE + "event severity: corrected"], "aer", "fatal"),
        ([FATAL, PCIE, FIRMWARE + "  device_id: 0000:48:01.0"], "aer", "fatal"),
        ([DPC + "unmasked uncorrectable error detected"], "aer", "fatal"),
        (
            [DPC + "containment event, status:0x000b, ERR_NONFATAL received from 0000:49:00.0"],
            "aer",
            "nonfatal",
        ),
        ([AMDGPU + "SMU: I'm not done with your previous command"], "amdgpu", "firmware_timeout"),
        ([AMDGPU + "ERROR: GPU over temperature range(SW CTF) detected!"], "amdgpu", "overheated"),
    ],
)
def test_a_fault_is_one_event_that_a_plan_can_name(parse, messages, metric, value):
    assert events(parse, dmesg(*messages)) == [(f"kernel.{metric}", value)]
    assert isinstance(value, int) or value in WORDS[f"kernel.{metric}", "value"].split()


def test_what_healthy_servers_log_is_no_event(parse):
    noise = dmesg(
        "I/O error, dev sdb, sector 0 op 0x0:(READ)",
        "I/O error, dev sdz, sector 0 op 0x0:(READ)",
        "sd 9:0:0:0: [sdb] tag#0 Sense Key : Hardware Error [current]",
        "sd 2:0:0:0: [sda] tag#0 Sense Key : Illegal Request [current]",
        "critical medium error, dev sr0, sector 8",
        "ata1.00: failed command: READ LOG DMA EXT",
        "EXT4-fs error (device loop3): ext4_lookup:1855: x",
        "XFS (sda1): Ending clean mount",
        DPC + "enabled with IRQ 26",
        "CPU7: Core temperature/speed normal (total events = 219)",
    )

    assert events(parse, noise) == []


@pytest.mark.parametrize(
    ("port", "down", "up"),
    [
        ("bnxt_en 0000:1a:00.0 eth0:", "NIC Link is Down", "NIC Link is Up, 400000 Mbps"),
        ("ice 0000:1a:00.0 eth0:", "NIC Link is Down", "NIC Link is up 100 Gbps"),
        ("igb 0000:1a:00.0 eth0: igb: eth0", "NIC Link is Down", "NIC Link is Up 1000 Mbps"),
        ("tg3 0000:1a:00.0 eth0:", "Link is down", "Link is up at 1000 Mbps, full duplex"),
    ],
)
def test_a_link_flaps_only_after_the_boot(parse, port, down, up):
    twice = [f"{port} {state}" for state in (down, up, down, up, down, up, down)]
    journal = "".join(
        f"2026-03-0{day}T10:00:07+0000 gpu-01 kernel: {line}\n"
        for day in (1, 2)
        for line in (BOOT[0], *twice)
    )

    assert events(parse, dmesg(*twice)) == [("kernel.link_flap", True)] * 2
    assert events(parse, dmesg(*twice, uptime=20)) == []
    assert parse(journal).observations == []


@pytest.mark.parametrize(
    ("heading", "messages", "ending", "is_watched"),
    [
        ("== Kernel ==", BOOT, "\n", True),
        ("== Kernel ==", (*BOOT, "NVRM: Xid (PCI:0000:1b:00): 31, pid=7"), "\n", True),
        ("== Kernel ==", BOOT, "[ 9999.000000] NV", False),
        ("== dmesg | tail ==", BOOT, "\n", False),
        ("== Xids ==", ["NVRM: Xid (PCI:0000:1b:00): 31, pid=7"] * 4, "\n", False),
    ],
)
def test_only_a_whole_log_among_other_output_shows_that_nothing_happened(
    tmp_path, heading, messages, ending, is_watched
):
    devices = "19:00.0 3D controller: NVIDIA Corporation Device 2335 (rev a1)\n\tFlags: fast\n" * 30
    (tmp_path / "all.txt").write_text(f"{devices}{heading}\n{dmesg(*messages)}{ending}")

    outputs = read_file(tmp_path / "all.txt").outputs

    assert outputs[0].format == "lspci"
    assert any("kernel.mce" in output.watches for output in outputs) is is_watched
    xids = [len(b) for output in outputs for b in output.batches if b.metric == "kernel.xid"]
    assert sum(xids) == sum("Xid" in message for message in messages)
