"""Kernel logs. Synthetic, in the layouts of util-linux 2.39, systemd 255 and Linux 5.15 to 6.8."""

import pytest

from evidence.errors import UnknownFormat, UnreadableOutput

XID = "NVRM: Xid (PCI:0000:1b:00): 63, pid=77, Row Remapper: New row marked for remapping"


@pytest.mark.parametrize(
    ("prefix", "time", "uptime"),
    [
        ("", None, None),
        ("[  812.004500] ", None, "812.004500"),
        ("<4>[  812.004500][ T1201] ", None, "812.004500"),
        ("kern  :warn  : [  812.004500] ", None, "812.004500"),
        ("[Mon Mar  2 10:00:07 2026] ", "2026-03-02T10:00:07", None),
        ("[Mo Mär  2 10:00:07 2026] ", None, None),
        ("[  +0.000125] ", None, None),
        ("2026-03-02T10:00:07,250000+05:00 ", "2026-03-02T05:00:07.250000+00:00", None),
        ("2026-03-02T10:00:07+0500 gpu-01 kernel: ", "2026-03-02T05:00:07+00:00", None),
        ("Mon 2026-03-02 10:00:07 UTC gpu-01 kernel: ", "2026-03-02T10:00:07+00:00", None),
        ("Mon 2026-03-02 10:00:07 CST gpu-01 kernel: ", None, None),
        ("1970-01-01T00:13:32+0000 gpu-01 kernel: ", None, None),
        ("Mar  2 10:00:07 gpu-01 kernel: [  812.004500] ", None, "812.004500"),
        ("[  812.004500] gpu-01 kernel: ", None, "812.004500"),
        ("4,2201,812004500,-;", None, "812.004500"),
    ],
)
def test_an_event_is_the_same_under_every_prefix(parse, prefix, time, uptime):
    event = parse(f"{prefix}{XID}\n").one("kernel.xid", bus_id="0000:1b:00.0", message=XID)

    assert (event["value"], event.get("time"), event["labels"].get("uptime")) == (63, time, uptime)


def test_each_kind_of_event_is_told_from_its_lookalike(parse, sample):
    parsed = parse(sample("kernel-log/journal-events.log"))

    assert parsed.values("kernel.xid", uuid="GPU-aaaaaaaa-1111-2222-3333-aaaaaaaaaaaa") == [109]
    assert parsed.values("kernel.sxid", uuid=None) == [12028]
    assert parsed.values("kernel.aer") == ["corrected", "nonfatal"]
    assert parsed.values("kernel.pcie_limited", bus_id="0000:5d:00.0") == [126.016]
    assert parsed.values("kernel.amdgpu") == ["uncorrectable_error", "reset"]


def test_a_quiet_log_shows_that_there_were_no_events(parse, sample):
    parsed = parse(sample("kernel-log/quiet.log"))

    assert parsed.observations == []
    assert {"kernel.xid", "kernel.sxid", "kernel.aer", "kernel.gpu_lost"} <= parsed.watches


@pytest.mark.parametrize(
    "text",
    [
        "dmesg: read kernel buffer failed: Operation not permitted\n",
        "-- No entries --\n",
        "All fine here.\nNo Xid errors were seen in the kernel: none.\n",
        "[   12.000100] worker 1 started\n[   13.000200] worker 2 started\n",
        "[Mon Mar  2 10:00:07 2026] [notice] server configured\n",
        "Mar  2 10:00:07 gpu-01 sshd[410]: session opened\n",
        "2026-03-02 10:00:07 INFO kernel: compiled in 3 s\n",
        "2026-03-02 10:00:07 kernel: gemm_fp16 took 3 s\n",
    ],
)
def test_other_text_is_not_a_quiet_log(parse, text):
    with pytest.raises(UnknownFormat):
        parse(text)


def test_a_failed_dmesg_cannot_be_declared_a_kernel_log(parse):
    with pytest.raises(UnreadableOutput, match="no kernel messages"):
        parse("dmesg: read kernel buffer failed: Operation not permitted\n", format="kernel-log")


@pytest.mark.parametrize(
    "lines",
    [
        "[ 90.000001] NVRM: GPU 0000:4c:00.0: GPU has fallen off the bus.\n",
        "[ 90.000001] NVRM: The NVIDIA GPU 0000:4c:00.0\n"
        "             NVRM: (PCI ID: 10de:2335) installed in this system has\n"
        "             NVRM: fallen off the bus and is not responding to commands.\n",
        "[ 90.000001] amdgpu 0000:4c:00.0: amdgpu: device lost from bus!\n",
    ],
)
def test_a_gpu_that_falls_off_the_bus_without_an_xid_is_reported(parse, lines):
    parsed = parse(lines)

    assert parsed.values("kernel.gpu_lost", bus_id="0000:4c:00.0") == [True]
    assert len(parsed.find("tool.error", bus_id="0000:4c:00.0")) == 1
    assert parsed.values("kernel.xid") == []


def test_a_fall_with_an_xid_is_one_incident(parse):
    parsed = parse(
        "[ 90.000001] NVRM: Xid (PCI:0000:4c:00): 79, pid=9, GPU has fallen off the bus.\n"
        "[ 90.000002] NVRM: GPU 0000:4c:00.0: GPU has fallen off the bus.\n"
    )

    assert [(o["metric"], o["value"]) for o in parsed.observations] == [
        ("kernel.xid", 79),
        ("kernel.gpu_lost", True),
    ]


def test_an_xid_under_mig_names_its_gpu(parse):
    parsed = parse("[ 90.000001] NVRM: Xid (PCI:0000:4c:00 GPU-I:05): 94, pid=9, Contained\n")

    assert parsed.values("kernel.xid", bus_id="0000:4c:00.0") == [94]


def test_a_pcie_error_that_the_firmware_reports_is_an_event(parse):
    record = [" Error 0, type: fatal", "  section_type: PCIe error", "  device_id: 0000:4c:00.0"]
    parsed = parse("".join(f"[ 90.000001] {{1}}[Hardware Error]: {line}\n" for line in record))

    assert parsed.values("kernel.aer", bus_id="0000:4c:00.0") == ["fatal"]


def test_a_pasted_last_line_keeps_its_event(parse):
    assert parse(f"[ 90.000001] {XID}").values("kernel.xid") == [63]


def test_a_log_cut_inside_an_xid_is_not_quiet(parse, sample):
    parsed = parse(sample("kernel-log/quiet.log") + "[   90.000001] NVRM: Xid (PCI:0000:4c:00): 7")

    assert parsed.values("kernel.xid") == []
    assert parsed.values("tool.error") == ["The log stops inside an event."]
    assert parsed.cut_off


def test_an_xid_without_a_code_still_counts(parse):
    assert parse("[ 90.000001] NVRM: Xid (PCI:0000:4c:00): ...\n").values("kernel.xid") == [None]


@pytest.mark.parametrize(
    ("message", "events"),
    [
        ("amdgpu: ring comp_1.2.0 timeout, signaled seq=5, emitted seq=7", ["ring_timeout"]),
        ("amdgpu: ring gfx_0.0.0 timeout, but soft recovered", ["ring_timeout"]),
        ("amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3)", ["page_fault"]),
        ("amdgpu: 2 new deferred hardware errors detected in umc block", ["deferred_error"]),
        ("amdgpu: 0 deferred hardware errors detected in umc block", []),
        ("amdgpu: ring comp_1.2.0 uses VM inv eng 5 on hub 0", []),
    ],
)
def test_an_amd_card_reports_faults_that_need_no_reset(parse, message, events):
    parsed = parse(f"[ 90.000001] amdgpu 0000:65:00.0: {message}\n")

    assert parsed.values("kernel.amdgpu", bus_id="0000:65:00.0") == events


@pytest.mark.parametrize(
    "message",
    [
        "NVRM: GPU 0000:ba:00.0: RmInitAdapter failed! (0x62:0x40:2028)",
        "nvidia: probe of 0000:ba:00.0 failed with error -1",
        "nvidia 0000:ba:00.0: probe with driver nvidia failed with error -1",
        "amdgpu 0000:ba:00.0: amdgpu: Fatal error during GPU init",
    ],
)
def test_a_card_that_does_not_start_is_an_incident(parse, message):
    parsed = parse(f"[ 90.000001] {message}\n")

    assert parsed.values("tool.error", bus_id="0000:ba:00.0", message=message) == [message]


def test_another_devices_failed_probe_is_no_incident(parse):
    assert parse("[ 9.000001] ahci 0000:00:17.0: probe failed with error -5\n").observations == []


@pytest.mark.parametrize(
    ("messages", "metric", "values"),
    [
        (["mce: Uncorrected hardware memory error in user-access at 5c81"], "mce", ["uncorrected"]),
        *(
            (
                [
                    f"{{1}}[Hardware Error]:  Error 0, type: {kind}",
                    "{1}[Hardware Error]:   section_type: memory error",
                ],
                "mce",
                values,
            )
            for kind, values in (("recoverable", ["uncorrected"]), ("corrected", []))
        ),
        (["I/O error, dev nvme1n1, sector 5230 op 0x0:(READ)"], "nvme", ["io_error"]),
        (["I/O error, dev sr0, sector 0 op 0x0:(READ)"], "nvme", []),
        (
            ["mlx5_core 0000:3a:00.0: temp_warn:173:(pid 0): High temperature on sensors with bit"],
            "mlx5",
            ["overheated"],
        ),
    ],
)
def test_a_fault_of_the_host_is_told_from_its_lookalike(parse, messages, metric, values):
    lines = (f"[  812.004500] {message}\n" for message in ["Linux version 6.8.0", *messages])

    assert parse("".join(lines)).values(f"kernel.{metric}") == values
