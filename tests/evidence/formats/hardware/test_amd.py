"""amd-smi and rocm-smi. Synthetic and shortened, in the layouts of ROCm 5.4 to 7."""

import json

import pytest


@pytest.mark.parametrize("name", ["static-and-metric.json", "static-and-metric.txt"])
def test_socket_power_is_a_cap_under_limit_and_a_reading_under_power(parse, sample, name):
    parsed = parse(sample(f"amd-smi/{name}"))

    assert (parsed.values("gpu.power_limit"), parsed.values("gpu.power")) == ([1000], [812])
    assert parsed.values("gpu.sm_clock")[0] == 1650
    assert parsed.values("driver.version") == ["6.10.50"]


def test_json_readings_convert_their_units(parse, sample):
    parsed = parse(sample("amd-smi/static-and-metric.json"))

    assert parsed.values("gpu.memory_total", bus_id="0000:1b:00.0") == [262144]
    assert parsed.values("pcie.max_generation") == [5]
    assert parsed.values("gpu.temperature", sensor="edge") == [None]
    assert parsed.values("gpu.temperature", sensor="junction") == [93]
    assert parsed.values("gpu.throttled") == [True]
    assert parsed.values("ecc.uncorrected") == [2]


def test_text_has_a_clock_for_each_die(parse, sample):
    parsed = parse(sample("amd-smi/static-and-metric.txt"))

    assert parsed.values("gpu.sm_clock", gpu="3", engine="gfx_1") == [None]
    assert parsed.values("gpu.vbios", bus_id="0000:4c:00.0") == ["022.040.000.010"]
    assert parsed.values("gpu.slowdown_temperature", sensor="junction") == [100]


@pytest.mark.parametrize("name", ["monitor-watch.txt", "metric-watch.csv"])
def test_watching_gives_a_timed_series(parse, sample, name):
    parsed = parse(sample(f"amd-smi/{name}"))

    assert parsed.values("gpu.sm_clock") == [1650, 1625]
    assert parsed.values("gpu.memory_temperature") == [66, 67]
    assert parsed.one("gpu.power", sample="0")["time"] == "2026-03-02T10:00:00+00:00"


def test_flat_keys_are_read_by_the_keys_beside_them(parse):
    static = parse("gpu,market_name,max_power,socket_power\n0,MI325X,1100,1000\n")
    monitor = parse("gpu,power_usage,hotspot_temperature,gfx,mem\n0,812,81,100,35\n")

    assert (static.values("gpu.power_limit"), static.values("gpu.power")) == ([1000], [])
    assert (monitor.values("gpu.power"), monitor.values("gpu.memory_temperature")) == ([812], [])


def test_only_two_of_the_matrices_are_topology(parse, sample):
    parsed = parse(sample("amd-smi/topology.txt"))

    assert parsed.values("topology.path") == ["PCIE", "PCIE"]
    assert parsed.values("topology.hops", src="0000:4c:00.0", dst="0000:1b:00.0") == [2]


def test_topology_in_json_skips_the_diagonal(parse):
    links = [
        {"gpu": 0, "bdf": "0000:1b:00.0", "link_type": "SELF", "num_hops": 0},
        {"gpu": 1, "bdf": "0000:4c:00.0", "link_type": "XGMI", "num_hops": 1},
    ]
    parsed = parse(json.dumps([{"gpu": 0, "bdf": "0000:1b:00.0", "links": links}]))

    assert (parsed.values("topology.path"), parsed.values("topology.hops")) == (["XGMI"], [1])


def test_the_list_ties_an_index_to_a_uuid(parse):
    uuid = "aaff74a5-0000-1000-8000-aaaaaaaaaaaa"
    parsed = parse(f"GPU: 1\n    BDF: 0000:4c:00.0\n    UUID: {uuid}\n    KFD_ID: 7\n")

    assert parsed.one("gpu.uuid")["labels"] == {"gpu": "1", "uuid": uuid, "bus_id": "0000:4c:00.0"}


def test_rocm_json_has_units_in_its_keys(parse, sample):
    parsed = parse(sample("rocm-smi/two-cards.json"))

    assert parsed.values("gpu.model") == ["Instinct MI250X"] * 2
    assert parsed.values("gpu.memory_total", bus_id="0000:1b:00.0") == [65536]
    assert (parsed.values("gpu.sm_clock"), parsed.values("gpu.serial")) == ([1650], [None])
    assert (parsed.values("pcie.generation"), parsed.values("pcie.width")) == ([4], [8])
    assert parsed.values("topology.path", src="GPU1", dst="GPU0") == ["XGMI"]


def test_the_concise_table_has_cells_with_spaces(parse, sample):
    parsed = parse(sample("rocm-smi/concise.txt"))

    assert parsed.values("gpu.temperature", sensor="junction", sample=None) == [81, None]
    assert parsed.values("gpu.sm_clock") == [1650, 140]
    assert parsed.values("gpu.utilization") == [100, 0]


def test_the_old_table_names_its_sensor_in_its_only_header_line(parse):
    parsed = parse(
        "GPU  Temp (DieEdge)  AvgPwr  SCLK    MCLK     Fan  Perf  PwrCap  VRAM%  GPU%\n"
        "0    47.0c           96.0W   800Mhz  1600Mhz  0%   auto  560.0W    3%   15%\n"
    )

    assert parsed.values("gpu.temperature", sensor="edge") == [47]
    assert parsed.values("gpu.power") == [96]


@pytest.mark.parametrize("name", ["concise.txt", "two-cards.json", "sections.txt"])
def test_a_loop_around_rocm_smi_is_a_series(parse, sample, name):
    parsed = parse(sample(f"rocm-smi/{name}") * 2)

    assert parsed.values("gpu.sm_clock", gpu="0", sample="1") == [1650]


def test_rocm_sections_and_csv_use_the_same_keys(parse, sample):
    sections = parse(sample("rocm-smi/sections.txt"))

    assert sections.values("gpu.temperature", sensor="edge") == [58]
    assert sections.values("topology.path") == ["XGMI", "XGMI"]
    assert parse(sample("rocm-smi/power.csv")).values("gpu.utilization") == [95, 10]


@pytest.mark.parametrize("name", ["rocm-smi/two-cards.json", "amd-smi/static-and-metric.json"])
def test_json_without_a_final_newline_is_whole(parse, sample, name):
    assert parse(sample(name).strip()).warnings == ""
