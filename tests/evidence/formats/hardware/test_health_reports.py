"""Disks, the BMC's log, DCGM's reports and host events. Synthetic, in their sources' layouts."""

import pytest


@pytest.mark.parametrize(
    ("row", "kind", "severity"),
    [
        ("Memory #0x01 | Uncorrectable ECC | Asserted", "memory", "fault"),
        ("Memory #0x01 | Correctable ECC | Asserted", "memory", "warning"),
        ("Power Supply PS1 | Failure detected () | Asserted", "power_supply", "fault"),
        ("Power Supply PS1 | Failure detected () | Deasserted", "power_supply", "info"),
        ("Power Supply PS1 | Presence detected | Asserted", "power_supply", "info"),
        ("Power Supply PS1 | Presence detected | Deasserted", "power_supply", "warning"),
        ("Fan F1 | Lower Critical going low  | Asserted | Reading 0", "fan", "fault"),
        ("Fan F1 | Lower Non-critical going low  | Asserted", "fan", "warning"),
        ("Critical Interrupt PCIe | Bus Fatal Error | Asserted", "critical_interrupt", "fault"),
        ("OS Boot | C: boot completed | Asserted", "os_boot", "info"),
        ("Unknown #0xff | Something new | Asserted", "unknown", "warning"),
        ("OEM record c0 | 000000 | 0102030405ff", "oem", "warning"),
    ],
)
def test_a_bmc_entry_has_its_kind_and_severity(parse, row, kind, severity):
    labels = parse(f"  1a | 03/02/2026 | 10:00:00 | {row}\n").one("sel.event")["labels"]

    assert (labels["kind"], labels["severity"]) == (kind, severity)


@pytest.mark.parametrize(
    ("printed", "time"),
    [
        ("03/02/2026 | 10:00:00", "2026-03-02T10:00:00"),
        ("03/02/2026 | 01:00:00 PM UTC", "2026-03-02T13:00:00+00:00"),
        ("03/02/26 | 10:00:00 UTC", None),
        (" Pre-Init  |0000000040", None),
    ],
)
def test_a_bmc_entry_has_a_time_only_if_that_is_certain(parse, printed, time):
    event = parse(f"   1 | {printed} | Processor | IERR | Asserted\n").one("sel.event")

    assert event.get("time") == time


@pytest.mark.parametrize(
    ("name", "metric", "labels", "values"),
    [
        ("smartctl/nvme.json", "disk.spare", {"device": "nvme1"}, [100]),
        ("smartctl/ata.txt", "disk.reallocated_sectors", {"serial": "SYN0002"}, [12]),
        ("smartctl/ata.txt", "disk.power_on_time", {}, [2150]),
        ("nvme-smart-log/worn.txt", "disk.critical_warning", {"device": "nvme2"}, [20]),
        ("nvme-smart-log/worn.txt", "disk.temperature", {}, [40]),
        ("nvme-smart-log/worn.txt", "disk.media_errors", {}, [1024]),
        ("dcgmi-nvlink/one-link-down.txt", "nvlink.active", {"gpu": "1"}, [True, False] * 2),
        ("dcgmi-nvlink/one-link-down.txt", "nvswitch.count", {}, [1]),
        ("dcgmi-nvlink/errors.txt", "nvlink.errors", {"gpu": "3", "kind": "crc"}, [125]),
        ("dcgmi-health/failure.txt", "diag.status", {"gpu": "1"}, ["fail"]),
        ("dcgmi-health/warning.json", "diag.status", {"test": "pcie_system"}, ["warn"]),
        ("nvidia-smi-table/two-cards.txt", "ecc.uncorrected", {}, [0, 2]),
        ("nvidia-smi-table/two-cards.txt", "gpu.memory_used", {}, [120000, 1]),
        ("kernel-log/host-events.log", "driver.version", {}, ["570.86.15"]),
        ("kernel-log/host-events.log", "kernel.mlx5", {"flap": "true"}, ["link_down"]),
        ("kernel-log/host-events.log", "kernel.nvme", {}, ["timeout", "controller_down"]),
        ("kernel-log/host-events.log", "kernel.mce", {}, ["corrected", "uncorrected"]),
        ("kernel-log/host-events.log", "kernel.edac", {"controller": "2"}, [3]),
        ("kernel-log/host-events.log", "kernel.oom", {"pid": "4100"}, ["python3"]),
        ("kernel-log/host-events.log", "kernel.panic", {}, ["Fatal local machine check"]),
    ],
)
def test_a_report_gives_its_figures(parse, sample, name, metric, labels, values):
    assert parse(sample(name)).values(metric, **labels) == values


@pytest.mark.parametrize(
    ("name", "first_lost"),
    [
        ("smartctl/ata.txt", "197 "),
        ("smartctl/nvme.json", '    "media_errors"'),
        ("nvme-smart-log/worn.txt", "media_errors"),
        ("dcgmi-nvlink/one-link-down.txt", "    gpuId 1"),
        ("dcgmi-nvlink/errors.txt", "| Link 1"),
        ("dcgmi-health/failure.txt", "| GPU"),
        ("nvidia-smi-table/two-cards.txt", "| N/A   35C"),
        ("ipmi-sel-info/room-left.txt", "Overflow"),
    ],
)
def test_a_cut_between_lines_is_seen(parse, sample, name, first_lost):
    assert parse(sample(name).partition(first_lost)[0]).cut_off


def test_a_link_that_goes_down_in_a_log_that_starts_late_is_a_flap(parse):
    log = "[ 9000.100000] mlx5_core 0000:3a:00.0 eth2: Link down\n"

    assert parse(log).values("kernel.mlx5", flap="true", interface="eth2") == ["link_down"]


def test_a_card_that_asks_for_a_reset_says_so_in_xml_too(parse):
    parsed = parse(
        '<nvidia_smi_log>\n<gpu id="00000000:1B:00.0">\n'
        "<gpu_reset_status><reset_required>Yes</reset_required></gpu_reset_status>\n"
        "<gpu_recovery_action>Reset</gpu_recovery_action>\n"
        "<fabric><state>Completed</state><cliqueId>7</cliqueId></fabric>\n"
        "</gpu>\n</nvidia_smi_log>\n"
    )

    assert parsed.values("gpu.reset_required") == [True]
    assert parsed.values("gpu.recovery_action") == ["Reset"]
    assert parsed.values("gpu.fabric_clique") == ["7"]
    assert len(parsed.values("tool.error")) == 1


def test_every_column_of_amd_smis_monitor_is_read(parse):
    parsed = parse(
        "GPU  MEM%  ENC%  DEC%  VCLOCK  VRAM_USED  VRAM_FREE  VRAM%  PCIE_BW  PVIOL  TVIOL"
        "  TVIOL_ACTIVE  HBM_TVIOL  GFXCLK_PVIOL\n"
        "  0  40 %   N/A   2 %  29 MHz    1000 MB    3000 MB  25.0 %  80 Mb/s  100 %  1 %"
        "  True  3 %  [4 %, 9 %, N/A]\n"
    )

    values = [observation["value"] for observation in parsed.observations]
    assert values == [40, None, 2, 29, 1000, 3000, 25, 80, 100, 1, True, 3, 9]


@pytest.mark.parametrize(
    "text",
    [
        "GPU  POWER  VRAM_USAGE\n  0  100 W  9.5/ 64.0 GB\n",
        "gpu,power_usage,gfx_clk,vram_used\n0,100,900,9.5\n",
        "gpu,power_usage,gfx_clk,vram_used\n0,100,900,9728\n",
    ],
)
def test_amd_smis_memory_in_use_has_one_unit(parse, text):
    assert parse(text).values("gpu.memory_used") == [9728]
