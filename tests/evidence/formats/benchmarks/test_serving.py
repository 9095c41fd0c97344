"""Synthetic samples in the layouts of vLLM 0.11 and 0.7, k6 0.50 and Locust 2."""

import json

import pytest

from evidence.outputs import Ending, Severity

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


VLLM = "vllm-bench/printed.txt"


def saved(**more):
    return json.dumps({"completed": 188, "request_throughput": 4.5, **more}) + "\n"


def test_more_than_one_failure_in_a_hundred_spoils_speeds_but_not_counts(sample):
    (problem,) = sample(VLLM, "495", "494").problems()

    assert sample(VLLM).problems() == []
    assert sample(VLLM).values("serve.error_rate") == [0.01]
    assert (problem.severity, problem.text) == (Severity.FAILED, "5 of 499 requests failed")
    assert {"serve.latency", "serve.throughput"} <= problem.metrics
    assert not {"serve.failures", "serve.error_rate"} & problem.metrics


def test_an_older_vllm_shows_failures_only_by_what_is_missing(read, source):
    printed = source(VLLM).replace("Failed requests:", "Other:")
    arguments = "Namespace(backend='vllm', model='demo-8b', num_prompts=520, seed=0)\n"

    assert read("vllm-bench", saved(num_prompts=200)).values("serve.failures") == [12]
    assert read("vllm-bench", saved(num_prompts=200, input_lens=[9] * 188)).problems() == []
    assert read("vllm-bench", arguments + printed).values("serve.failures") == [25]
    assert read("vllm-bench", arguments + printed).settings == {"model": "demo-8b"}
    assert read("vllm-bench", printed).values("serve.failures") == []


@pytest.mark.parametrize(
    ("figures", "problems"),
    [
        ({"median_ttft_ms": 0.0, "p99_ttft_ms": 141.0}, 1),
        ({"total_output_tokens": 0}, 1),
        ({"median_ttft_ms": 0.0, "p99_ttft_ms": 0.0, "total_output_tokens": 9000}, 0),
    ],
)
def test_empty_answers_are_no_successes_but_unstreamed_ones_are(read, figures, problems):
    assert len(read("vllm-bench", saved(**figures)).problems()) == problems


def test_each_level_of_a_sweep_has_its_own_labels_and_problems(read, source):
    levels = saved(request_rate=8.0, failed=0) + saved(request_rate=16.5, failed=40)
    found = read("vllm-bench", levels + saved(request_rate="inf", max_concurrency=64))
    printed = read("vllm-bench", f"Traffic request rate: 8.0\n{source(VLLM)}{source(VLLM)}")

    assert [one["labels"] for one in found.all("serve.requests")] == [
        {"request_rate": "8"},
        {"request_rate": "16.5"},
        {"concurrency": "64"},
    ]
    assert [one.labels for one in found.problems()] == [{"request_rate": "16.5"}]
    assert [one["labels"] for one in printed.all("serve.requests")] == [{"request_rate": "8"}, {}]


@pytest.mark.parametrize(("second_end", "seconds"), [("101200", 120), ("101000", 60)])
def test_tests_in_a_row_add_up_and_tests_side_by_side_do_not(read, second_end, seconds):
    results = (saved(date=f"20260302-{end}", duration=60) for end in ("101000", second_end))

    span = read("vllm-bench", "".join(results)).coverage.span

    assert (span.first.isoformat(), span.seconds) == ("2026-03-02T10:09:00", seconds)


def test_a_sweep_that_stops_in_a_test_is_cut(read, source):
    assert read("vllm-bench", f"{source(VLLM)}Traffic request rate: 16.0\n").is_cut_off


@pytest.mark.parametrize(
    ("name", "old", "new", "text"),
    [
        ("export.json", '"passes": 4,', '"passes": 5,', "5 of 401 requests failed"),
        ("console.txt", " 1 out of 40000", " 900 out of 40000", "900 of 40,000 requests failed"),
        ("console.txt", "4000 out of 4000", "3000 out of 4000", "1,000 of 4,000 checks failed"),
        (
            "console.txt",
            "     http_reqs..",
            "     dropped_iterations....: 2000  6.5/s\n     http_reqs..",
            "2,000 of 42,000 iterations were never started",
        ),
    ],
)
def test_k6_speeds_need_a_load_that_was_offered_and_answered(sample, name, old, new, text):
    assert sample(f"k6/{name}").problems() == []
    assert [one.text for one in sample(f"k6/{name}", old, new).problems()] == [text]


def test_k6_stopped_by_a_threshold_is_an_error(read, source):
    stop = "ERRO[0038] at least one has abortOnFail enabled, stopping test prematurely\n"

    assert len(read("k6", source("k6/console.txt") + stop).all("tool.error")) == 1


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("k6/console.txt", 300), ("k6/export.json", 30), ("locust/console.txt", 60)],
)
def test_a_count_and_its_rate_show_how_long_a_test_ran(sample, name, seconds):
    coverage = sample(name).coverage

    assert (round(coverage.span.seconds), coverage.ending) == (seconds, Ending.WHOLE)


def test_a_failing_endpoint_spoils_the_others_only_if_the_whole_load_failed(read):
    def spoiled(healthy):
        rows = ("GET,/a,10,10,1", f"GET,/b,{healthy},0,1", f",Aggregated,{healthy + 10},10,1")
        table = "\n".join(["Type,Name,Request Count,Failure Count,Requests/s", *rows, ""])
        return [one.labels for one in read("locust", table).problems()]

    assert spoiled(5000) == [{"test": "GET /a"}]
    assert spoiled(50) == [{"test": "GET /a"}, {}]


def test_a_locust_history_is_held_to_its_last_totals(read):
    found = read(
        "locust",
        "Timestamp,User Count,Type,Name,Requests/s,Total Request Count,Total Failure Count\n"
        "1772445600,5,,Aggregated,9.5,10,0\n"
        "1772445660,5,,Aggregated,9.5,600,300\n",
    )

    assert "serve.recent_throughput" in found.problems()[0].metrics
    assert found.coverage.span.seconds == 60


def test_locusts_log_dates_the_test_and_can_warn(read, source):
    log = "[2026-03-02 10:01:00,250] laptop/WARNING/locust.runners: CPU usage was too high at\n"

    found = read("locust", log + source("locust/console.txt"))

    assert found.coverage.span.last.isoformat() == "2026-03-02T10:01:00"
    assert [one.severity for one in found.problems()] == [Severity.WARNED]
    assert found.coverage.hosts == ()
