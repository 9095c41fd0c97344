"""nvidia-smi's list, topology and NVLink output. Synthetic, as drivers 535 to 580 print them."""

import pytest

UUID = "GPU-aaaaaaaa-1111-2222-3333-aaaaaaaaaaaa"
CARD = f"GPU 0: NVIDIA H200 (UUID: {UUID})\n"


def test_mig_devices_are_not_gpus(parse, sample):
    parsed = parse(sample("nvidia-smi-list/mig-and-lost-card.txt"))

    assert [o["labels"]["gpu"] for o in parsed.find("gpu.uuid")] == ["0", "2"]
    assert parsed.values("mig.profile", gpu="0", uuid=UUID) == ["1c.3g.71gb", "1g.18gb"]
    assert parsed.one("mig.profile", mig="10")["line"] == 3


def test_a_card_that_does_not_answer_is_an_error(parse, sample):
    parsed = parse(sample("nvidia-smi-list/mig-and-lost-card.txt"))

    assert parsed.one("tool.error")["labels"] == {"bus_id": "0000:4c:00.0"}


def test_a_driver_that_does_not_answer_is_an_error(parse):
    message = "Failed to initialize NVML: Driver/library version mismatch"

    assert parse(f"{message}\n").values("tool.error") == [message]


def test_a_list_without_a_final_newline_is_whole(parse):
    parsed = parse(CARD.strip())

    assert (parsed.values("gpu.uuid"), parsed.warnings) == ([UUID], "")


def test_topology_skips_the_diagonal_and_empty_cells(parse, sample):
    parsed = parse(sample("nvidia-smi-topo/tabs-and-nic-legend.txt"))

    assert parsed.values("topology.path") == ["NV12", "PIX", "NV12", "SYS", "PIX", "SYS"]
    assert parsed.values("topology.path", src="NIC0", dst="GPU1") == ["SYS"]
    assert parsed.values("topology.cpu_affinity") == ["0-23,48-71", "24-47"]
    assert parsed.values("topology.numa_node") == ["0-1", None]
    assert parsed.values("nic.device", nic="NIC0") == ["mlx5_14"]


def test_old_topology_names_adapters_in_its_columns(parse):
    parsed = parse("  GPU0  mlx5_0  CPU Affinity\nGPU0  X  PXB  0-15\nmlx5_0  PXB  X\n")

    assert parsed.values("topology.path", src="GPU0", dst="mlx5_0") == ["PXB"]
    assert parsed.values("topology.numa_node") == []


def test_one_gpu_has_no_paths(parse):
    parsed = parse("\tGPU0\tCPU Affinity\tNUMA Affinity\nGPU0\t X \t0-7\t0\n")

    assert (parsed.values("topology.path"), parsed.values("topology.numa_node")) == ([], ["0"])


def test_peer_to_peer_statuses_are_not_paths(parse):
    parsed = parse(" \tGPU0\tGPU1\n GPU0\tX\tOK\n GPU1\tNS\tX\n")

    assert (parsed.values("topology.path"), parsed.values("topology.p2p")) == ([], ["OK", "NS"])


def test_a_row_with_a_missing_cell_is_not_read_under_other_columns(parse):
    parsed = parse("  GPU0 GPU1 GPU2 CPU Affinity\nGPU0 X NV4 0-7\nGPU1 SYS X SYS 0-7\n")

    assert parsed.values("topology.path", src="GPU0") == []
    assert "a cell for every column" in parsed.warnings
    assert parsed.cut_off


def test_links_that_are_down_differ_from_links_that_do_not_exist(parse, sample):
    parsed = parse(sample("nvidia-smi-nvlink/status-one-link-down.txt"))

    assert parsed.values("nvlink.speed") == [53.125]
    assert parsed.values("nvlink.active", gpu="0") == [True, False]
    assert parsed.values("nvlink.active", gpu="1", link=None) == [False]
    assert parsed.values("nvlink.active", gpu="2") == [None]


def test_only_error_counters_count_as_errors(parse, sample):
    parsed = parse(sample("nvidia-smi-nvlink/errors-hopper-and-blackwell.txt"))

    assert {o["labels"]["kind"]: o["value"] for o in parsed.find("nvlink.errors")} == {
        "replay": 41,
        "recovery": 0,
        "crc": 1207,
        "malformed_packet": 0,
        "tx_discards": 16,
        "link_recovery_failed_events": 2,
        "effective": 35,
    }
    assert parsed.values("nvlink.bit_error_rate", kind="effective") == [15e-255]


@pytest.mark.parametrize(("count", "read"), [("0", [0]), ("12", [])])
def test_a_last_counter_is_read_only_if_it_cannot_have_lost_digits(parse, count, read):
    assert parse(f"{CARD}\t Link 0: CRC Errors: {count}").values("nvlink.errors") == read
