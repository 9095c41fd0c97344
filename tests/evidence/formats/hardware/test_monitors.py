"""NVIDIA's monitors and DCGM's device list. Synthetic, as driver 570 and DCGM 3.3 to 4 print."""

import pytest

from evidence.formats.hardware import series

DMON = "nvidia-smi-dmon/timed-with-violations.txt"
SCRAPE = "dcgm-exporter/mig-and-sentinel.prom"


def test_dmon_counts_samples_for_each_gpu_across_repeated_headers(parse, sample):
    parsed = parse(sample(DMON))

    assert parsed.values("gpu.power", gpu="0") == [655, None]
    assert parsed.values("gpu.thermal_violation") == [False, True, False, True]
    assert parsed.one("gpu.sm_clock", gpu="1", sample="1") == {
        "metric": "gpu.sm_clock",
        "labels": {"gpu": "1", "sample": "1"},
        "value": 1005,
        "unit": "MHz",
        "time": "2026-03-02T10:00:02",
        "line": 8,
    }


def test_dmon_reads_the_same_in_many_batches(parse, sample, monkeypatch):
    expected = parse(sample(DMON)).find("gpu.sm_clock")
    monkeypatch.setattr(series, "_CELLS_PER_BATCH", 1)

    assert parse(sample(DMON)).find("gpu.sm_clock") == expected


@pytest.mark.parametrize(("lost", "clocks"), [(1, [990, 1005]), (2, [990])])
def test_dmon_trusts_a_last_row_only_if_it_lines_up(parse, sample, lost, clocks):
    parsed = parse(sample(DMON)[:-lost])

    assert parsed.values("gpu.sm_clock", gpu="1") == clocks
    assert parsed.values("gpu.temperature", gpu="1") == [88, 89]
    assert parsed.cut_off == (lost == 2)


def test_dmon_leaves_out_a_row_with_a_missing_cell(parse):
    parsed = parse("#gpu, pwr, temp\n#Idx, W, C\n0, 300, 50\n0, 51\n0, 310, 52\n")

    assert [o["labels"]["sample"] for o in parsed.find("gpu.temperature")] == ["0", "2"]
    assert "a cell for every column" in parsed.warnings


def test_dcgmi_dmon_reads_power_clocks_and_blanks(parse, sample):
    parsed = parse(sample("dcgmi-dmon/power-and-clocks.txt"))

    assert parsed.values("gpu.power", gpu="1") == [655.125, 648.25]
    assert parsed.values("gpu.memory_temperature") == [None] * 4
    assert parsed.values("gpu.sm_clock", gpu_instance="7", gpu=None) == [1410]
    assert parsed.values("gpu.clock_event", gpu="1", reason="hw_thermal") == [True, False]
    assert parsed.values("gpu.clock_event", gpu="1", reason="sw_power_cap") == [True, True]


def test_dcgmi_dmon_keeps_a_name_with_spaces_in_its_column(parse):
    parsed = parse("#Entity   DVNAM           TMPTR\nID\nGPU 0     NVIDIA H200 NVL  57\n")

    assert parsed.values("gpu.temperature") == [57]


def test_the_exporter_gives_identities_as_labels(parse, sample):
    parsed = parse(sample(SCRAPE))

    assert parsed.one("gpu.temperature")["labels"] == {
        "gpu": "0",
        "uuid": "GPU-aaaaaaaa-1111-2222-3333-aaaaaaaaaaaa",
        "bus_id": "0000:1b:00.0",
    }
    assert parsed.values("driver.version") == ["570.10"]
    assert parsed.values("gpu.model") == ["NVIDIA H200"] * 2
    assert parsed.values("gpu.last_xid") == [48]
    assert parsed.values("gpu.memory_temperature") == [None]
    assert parsed.values("gpu.engine_active", gpu="1", gpu_instance="9") == [0.625]
    assert parsed.values("gpu.utilization") == parsed.values("gpu.memory_total") == []


def test_repeated_scrapes_are_a_series(parse, sample):
    parsed = parse(sample(SCRAPE) + sample(SCRAPE).replace("} 64", "} 70 1772445600500"))

    assert parsed.values("gpu.temperature", sample="0") == [64]
    assert parsed.one("gpu.temperature", sample="1")["time"] == "2026-03-02T10:00:00.500000+00:00"


def test_scrapes_of_several_hosts_keep_their_names(parse, sample):
    parsed = parse(sample(SCRAPE) + sample(SCRAPE).replace("5d1e0c77", "gpu-02"))

    assert parsed.values("gpu.temperature", node="gpu-02", sample=None) == [64]


def test_discovery_does_not_take_a_cpu_for_a_gpu(parse, sample):
    parsed = parse(sample("dcgmi-discovery/two-gpus-and-a-cpu.txt"))

    assert parsed.values("gpu.model") == ["NVIDIA H200"] * 2
    assert parsed.one("gpu.uuid", gpu="1")["labels"]["bus_id"] == "0001:1b:00.0"
    assert (parsed.values("gpu.attached"), parsed.values("nvswitch.count")) == ([2], [1])


def test_discovery_that_stops_early_says_so(parse, sample):
    assert parse(
        "".join(sample("dcgmi-discovery/two-gpus-and-a-cpu.txt").splitlines(True)[:8])
    ).cut_off
