"""AMD's and NVIDIA's own tests. Synthetic, in the layouts of their sources and manuals."""

import pytest


def test_rvs_ties_each_rate_to_its_card_and_phase(sample):
    found = sample("rvs/two-cards.txt")

    assert found.values("gemm.rate", bus_id="0000:11:00.0", phase="ramp") == [300500]
    assert found.values("gemm.rate", gpu_id=52002, stat="peak") == [590750]
    assert found.values("p2p.bandwidth", src="0000:21:00.0") == [48.25]
    assert found.coverage.ending == "whole"


def test_an_old_rvs_has_no_summary_to_wait_for(read):
    rate = "[RESULT] [ 90.100000] [a] gst 7001 GFLOPS 900.5\n"
    verdict = "[RESULT] [ 95.100000] [a] gst 7001 GFLOPS 900.5 Target stress : 5000.0 met :FALSE\n"

    assert read("rvs", rate).is_cut_off
    assert not read("rvs", rate + verdict).is_cut_off
    assert read("rvs", rate + verdict).values("rvs.status", test="gst", gpu_id=7001) == ["fail"]


def test_transferbench_takes_the_sum_for_both_ways(sample):
    found = sample("transferbench/p2p.txt")

    assert found.values("p2p.bandwidth", src=0, dst=1) == [48.25, 92.5]
    assert found.values("p2p.average_bandwidth") == [48, 46.25]
    assert found.values("copy.bandwidth", gpu=1, numa=0, test="device_to_host") == [51.75]


@pytest.mark.parametrize(
    ("name", "first_lost"),
    [
        ("rvs/two-cards.txt", "| memory"),
        ("transferbench/p2p.txt", "Bidirectional"),
        ("transferbench/p2p.txt", "  GPU 01 <->"),
        ("transferbench/a2a.txt", "Average"),
        ("rocblas-bench/one-card.txt", "N,T"),
        ("hipblaslt-bench/one-card.txt", "[0]"),
        ("cuda-bandwidth-test/one-card.txt", "Result"),
        ("cublas-matmul-bench/one-shape.txt", "^^^^"),
        ("mamf-finder/grid.txt", "Elapsed"),
        ("agfhc/two-tests.txt", "Program"),
    ],
)
def test_a_cut_between_lines_is_seen(read, source, name, first_lost):
    assert read(name.partition("/")[0], source(name).partition(first_lost)[0]).is_cut_off


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("rvs/two-cards.txt", "RVS-ERROR [GST] [compute] synthetic"),
        ("transferbench/a2a.txt", "Transfer 1: Unexpected mismatch at index 4 of destination 0"),
        ("rocblas-bench/one-card.txt", "rocBLAS error: Could not initialize Tensile host"),
        ("cuda-bandwidth-test/one-card.txt", "CUDA error at bandwidthTest.cu:9 code=700"),
        ("agfhc/two-tests.txt", "Program exiting with return code AGFHC_SYNTHETIC [3]"),
    ],
)
def test_the_tools_own_failure_is_reported(read, source, name, failure):
    found = read(name.partition("/")[0], f"{source(name)}{failure}\n")

    assert found.values("tool.error") == [failure]


@pytest.mark.parametrize(
    ("name", "labels", "rate"),
    [
        ("rocblas-bench/one-card.txt", {"transpose": "NT", "m": 4000}, (100250, "Gflop/s")),
        ("hipblaslt-bench/one-card.txt", {"precision": "f8_r"}, (1202500, "Gflop/s")),
        ("cublas-matmul-bench/one-shape.txt", {"k": 16384}, (700325.125, "Gflop/s")),
        ("mamf-finder/grid.txt", {"stat": "median", "precision": "bfloat16"}, (703.5, "Tflop/s")),
    ],
)
def test_a_matrix_multiplication_has_its_shape(sample, name, labels, rate):
    assert sample(name).quantities("gemm.rate", **labels) == [rate]


def test_a_sum_over_devices_is_no_cards_rate(sample):
    name = "cuda-bandwidth-test/one-card.txt"

    assert sample(name).values("copy.bandwidth", gpu=1) == [54.5, 53.5]
    assert sample(name, "1 Device(s)", "2 Device(s)").values("copy.bandwidth", gpu=1) == []


def test_agfhc_succeeding_without_a_test_is_no_pass(read, sample):
    idle = "Tests: 0 Total, 0 Executed, 0 Skipped\n"
    idle += "Program exiting with return code AGFHC_SUCCESS [0]\n"

    assert sample("agfhc/two-tests.txt").values("agfhc.status") == ["pass"] * 3
    assert read("agfhc", idle).values("agfhc.status") == ["skip"]


def test_nvbandwidths_sums_alone_cannot_pass(read):
    found = read("nvbandwidth", "SUM host_to_device_memcpy_ce 99.50\nSUM a_latency_sm 700.25\n")

    assert found.values("nvbandwidth.sum") == [99.5]
    assert found.problems("left_out")
