"""Synthetic samples in the layouts of vLLM 0.11 and 0.7, k6 0.50 and Locust 2."""

import json

LOCUST = "locust/run_stats.csv"


def test_vllm_peak_throughput_is_not_its_throughput(sample):
    found = sample("vllm-bench/printed.txt")

    assert found.values("serve.throughput", kind="output_tokens") == [2112.5]
    assert found.values("serve.throughput", kind="total_tokens") == [10560.75]
    assert found.values("serve.latency", kind="tpot", percentile=50) == [14.25]
    assert found.values("serve.latency", kind="itl", percentile="99.9") == [88.75]
    assert found.values("serve.latency", kind="e2e", stat="avg") == [3850.5]
    assert found.values("serve.failures") == [5]


def test_vllm_json_takes_only_the_keys_that_it_knows(sample):
    found = sample("vllm-bench/result.json")

    assert found.values("serve.latency") == [210.5, 5250.25]
    assert found.quantities("serve.goodput") == [(3.75, "req/s")]


def test_a_latency_of_no_requests_is_not_zero(sample):
    assert sample("vllm-bench/result.json", "210.5", "0.0").values("serve.latency")[0] is None
    assert set(sample(LOCUST).values("serve.latency", test="GET /unused")) == {None}


def test_k6_passes_are_failures_and_true_is_a_crossed_threshold(sample):
    found = sample("k6/export.json")

    assert found.values("serve.failures") + found.values("serve.error_rate") == [4, 0.01]
    assert found.values("serve.latency", stat="avg") == [120.5]
    assert found.values("serve.threshold", test="http_req_duration: p(99.9)<500") == ["fail"]
    assert found.values("serve.threshold", test="http_req_failed: rate<0.02") == ["pass"]
    assert "secret" not in str(found.observations)


def test_k6_handle_summary_says_whether_a_threshold_held(read):
    duration = {"values": {"p(95)": 80.5}, "thresholds": {"p(95)<90": {"ok": True}}}

    found = read("k6", json.dumps({"metrics": {"http_req_duration": duration}}))

    assert found.values("serve.latency", percentile=95) == [80.5]
    assert found.values("serve.threshold") == ["pass"]


def test_locust_keeps_endpoints_and_their_total_apart(sample):
    found = sample(LOCUST)

    assert found.values("serve.failures", test="POST /v1/embed,batch") == [12]
    assert found.values("serve.latency", test="Aggregated", percentile=50) == [140]


def test_locust_saved_with_semicolons_reads_the_same(read, sample, source):
    found = read("locust", source(LOCUST).replace(",", ";").replace(".", ","))

    assert found.all("serve.latency", test="Aggregated") == sample(LOCUST).all(
        "serve.latency", test="Aggregated"
    )


def test_a_paste_without_a_final_newline_loses_only_its_last_cell(read, source):
    found = read("locust", source(LOCUST).rstrip())

    assert found.values("serve.failures", test="Aggregated") == [12]
    assert found.values("serve.latency", test="Aggregated", percentile="99.9") == []
