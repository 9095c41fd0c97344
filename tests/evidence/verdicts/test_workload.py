import pytest

import evidence
from evidence.checking import read_baseline
from evidence.runs.folder import read_runs
from evidence.views.studies.nights import night_studies
from tests.evidence.bench import at, listing, table

SAVED = {"step": 50, "optimizer": "a1", "data_position": 800, "loss": 2.0}


def analysed(bench, kind, metric, bound, **settings):
    bench.plan["analyses"] = [{"kind": kind, "stage": "load", **settings}]
    bench.require(metric, each="run", **bound)


def outcome(bench):
    return bench.outcome(), bench.result().actual


def marks(*events):
    keys = list(SAVED)
    rows = (
        ",".join(map(str, ("mark.event", name, at(minute), *(state.get(k, "") for k in keys))))
        for minute, name, state in events
    )
    return "\n".join([",".join(("metric", "value", "time", *keys)), *rows]) + "\n"


def timed(metric, values, unit="", every=1, **labels):
    return table(metric, values, unit, time=[at(n * every) for n in range(len(values))], **labels)


def vllm(concurrency, p99, rate, requests=1000, failed=0):
    return (
        "============ Serving Benchmark Result ============\n"
        f"Successful requests:   {requests}\nFailed requests:   {failed}\n"
        f"Maximum request concurrency:   {concurrency}\n"
        f"Request throughput (req/s):   {rate:.2f}\nMean TTFT (ms):   10.00\n"
        f"Median TTFT (ms):   9.00\nP99 TTFT (ms):   {p99:.2f}\n" + "=" * 50 + "\n"
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([100] * 30, ("pass", 100)),
        ([100] * 10 + [80] * 5 + [120] * 15, ("fail", 80)),
        ([100] * 20, ("insufficient: gap", 100)),
        ([100] * 8, ("insufficient: too_few_samples", None)),
    ],
)
def test_throughput_is_judged_by_its_slowest_window(bench, values, expected):
    analysed(
        bench, "throughput", "throughput.lowest_window", {"at_least": "90 tokens/s"}, window="5 min"
    )
    bench.run(timed("train.throughput", values, "tokens/s"))

    assert outcome(bench) == expected


def test_a_devices_throughput_is_never_taken_for_the_jobs(bench):
    bench.require("train.throughput", each="run", at_most="150 tokens/s")
    bench.require("train.throughput", each="run", where={"per": "gpu"}, at_most="150 tokens/s")
    bench.run(table("train.throughput", [100], "tokens/s", per="gpu"))

    assert [one.actual for one in bench.check().requirements] == [200, 100]


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([4, 2.02, 1], ("pass", 1)),
        ([4, 2, 1.011], ("fail", 1.1)),
        ([4, "nan", 1], ("insufficient: tool_failure, unavailable", 0)),
        ([4, 2], ("insufficient: missing_subject", 0)),
    ],
)
def test_the_loss_must_follow_the_reference_at_each_of_its_steps(bench, losses, expected):
    bench.plan["references"] = {"ours": {"1": 4, "2": 2, "3": 1}}
    analysed(bench, "correctness", "correctness.loss_deviation", {"at_most": "1 %"}, against="ours")
    bench.run(table("train.loss", losses, step=range(1, len(losses) + 1)))

    assert outcome(bench) == expected


@pytest.mark.parametrize(
    ("resumed", "more", "expected"),
    [
        (SAVED, [], ("pass", 0)),
        (SAVED | {"optimizer": "fresh", "data_position": 0}, [], ("fail", 2)),
        (SAVED | {"step": 0}, [], ("fail", 1)),
        ({"step": 50}, [], ("insufficient: no_data", None)),
        (SAVED, [(20, "interrupted", {})], ("insufficient: unavailable", 0)),
    ],
)
def test_recovery_checks_what_came_back(bench, resumed, more, expected):
    analysed(bench, "recovery", "recovery.mismatches", {"at_most": 0})
    bench.require("recovery.time", each="run", at_most="12 min")
    events = [(0, "first_useful_step", {}), (2, "checkpoint", SAVED), (3, "interrupted", {})]
    bench.run(marks(*events, (5, "resumed", resumed), (12, "first_useful_step", {}), *more))

    assert outcome(bench) == expected
    assert bench.check().requirements[1].actual == 9


@pytest.mark.parametrize(
    ("minute", "expected"), [(-1, "pass"), (1, "insufficient: incomplete_run, missing_run")]
)
def test_a_disruptive_run_needs_the_approval_before_it_begins(bench, minute, expected):
    bench.stage(disruptive=True)
    bench.require("work.rate", at_least=1)
    bench.run(table("work.rate", [2]))
    bench.record({"kind": "approval", "stage": "load", "at": at(minute)})

    assert bench.outcome() == expected


def test_a_profiled_run_is_never_judged_and_cannot_hide_a_failure_afterwards(bench):
    bench.require("work.rate", at_least=5)
    bench.run(table("work.rate", [9]))
    bench.run(table("work.rate", [1]), profiled=True)
    bench.record()
    assert (bench.outcome(), bench.states()[1]) == ("pass", "profiled")

    bench.run(table("work.rate", [1]), profiled=True, reported_afterwards=True)

    assert bench.outcome() == "insufficient: different_configuration"


def test_the_time_to_a_first_result_is_split(bench):
    bench.plan["analyses"] = [{"kind": "first_result", "stage": "load"}]
    for part in ("provisioning", "image", "workload", "total"):
        bench.require(f"start.{part}", at_most="1 h")
    times = {"requested": -20, "provisioned": -8, "image_ready": 0, "first_useful_step": 3}
    bench.run(marks(*((minute, name, {}) for name, minute in times.items())))

    assert [round(one.actual * 60) for one in bench.check().requirements] == [12, 8, 3, 23]


@pytest.mark.parametrize(
    ("mode", "seconds", "efficiency"), [("strong", 0.625, 80), ("weak", 1.25, 80)]
)
def test_scaling_from_step_times(bench, mode, seconds, efficiency):
    bench.stage("one", gpus_per_node=1)
    analysed(bench, "scaling", "scaling.efficiency", {"at_least": "80 %"}, base="one", mode=mode)
    bench.run(table("train.step_time", [1], "s"), stage="one")
    bench.run(table("train.step_time", [seconds], "s"))

    assert outcome(bench) == ("pass", efficiency)


@pytest.mark.parametrize(
    ("rule", "files", "expected"),
    [
        ({"statistic": "p99"}, [vllm(8, 400, 5)], ("pass", 400)),
        ({"statistic": "mean"}, [vllm(8, 900, 5)], ("pass", 10)),
        ({"statistic": "p99.9"}, [vllm(8, 400, 5)], ("insufficient: no_data", None)),
        ({"statistic": "p99"}, [vllm(8, 400, 5, 99)], ("insufficient: too_few_samples", 400)),
        (
            {"statistic": "mean", "where": {"percentile": 99}},
            [vllm(8, 100, 5), vllm(8, 600, 5)],
            ("fail", 600),
        ),
        (
            {"statistic": "p99.9"},
            [table("serve.latency", [5] * 999, "ms")],
            ("insufficient: too_few_samples", 5),
        ),
        ({"statistic": "p99.9"}, [table("serve.latency", [5] * 1000, "ms")], ("pass", 5)),
    ],
)
def test_a_reported_percentile_is_used_as_it_is_if_enough_requests_back_it(
    bench, rule, files, expected
):
    bench.require("serve.latency", at_most="500 ms", **rule)
    bench.run({f"{number}.txt": text for number, text in enumerate(files)})

    assert outcome(bench) == expected


def test_throughput_at_a_target_latency_and_the_growth_of_the_tail(bench):
    settings = {"latency": "ttft", "target": "500 ms"}
    analysed(
        bench, "inference", "inference.throughput_at_target", {"at_least": "9 req/s"}, **settings
    )
    bench.require("inference.tail_growth", at_most="100 %")
    bench.run(vllm(8, 200, 5) + vllm(16, 500, 9) + vllm(24, 480, 12, failed=3) + vllm(32, 800, 14))

    assert [one.actual for one in bench.check().requirements] == [9, 300]


def test_a_day_of_sustained_load(bench):
    bench.plan["analyses"] = [{"kind": "sustained", "stage": "load"}]
    for name in ("throughput_trend", "memory_growth", "throttled", "failures", "storage_drift"):
        bench.require(f"sustained.{name}", informational=True)
    bench.require("sustained.network_drift", at_most="5 %")
    hot = ["false"] * 1296 + ["true"] * 145
    files = {
        "rate.csv": timed("train.throughput", [100] * 12 + [90] * 12, "tokens/s", 60),
        "pause.csv": timed("checkpoint.pause", [10] * 12 + [15] * 12, "s", 60),
        "early.csv": timed("train.collective_time", [1] * 12, "s", 60),
        "dmesg.txt": (
            "[    0.000000] Linux version 6.8.0\n[    1.500000] pci 0000:18:00.0: enabled\n"
        ),
    }
    for gpu, late in enumerate((1000, 1200)):
        files[f"m{gpu}.csv"] = timed(
            "gpu.memory_used", [1000] * 12 + [late] * 12, "MiB", 60, gpu=gpu
        )
        flags = hot if gpu else ["false"] * 1441
        files[f"t{gpu}.csv"] = timed("gpu.clock_event", flags, reason="sw_thermal", gpu=gpu)
    bench.run(files, minutes=24 * 60)

    *figures, network = bench.check().requirements

    assert [round(one.actual) for one in figures] == [-10, 20, 10, 0, 50]
    assert network.reasons == ("gap",)


def test_cost_counts_storage_and_egress_on_demand_and_committed(bench):
    prices = {"per_gpu_hour": 3, "committed_per_gpu_hour": 1.2, "storage_per_month": 730}
    egress = {"currency": "USD", "egress_per_gb": 0.02, "egress_gb_per_hour": 10}
    analysed(bench, "cost", "cost.per_request", {"informational": True}, **prices, **egress)
    bench.require("cost.committed_per_request", at_most="0.001 USD")
    bench.run(table("serve.throughput", [1], "req/s"))

    assert [one.actual for one in bench.check().requirements] == [0.002, 0.001]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([], "insufficient: not_attested"),
        ([("Does it fit?", "4")], "pass"),
        ([("Does it fit?", "4"), ("Does it fit?", "2")], "fail"),
        ([("Is it blue?", "4")], "insufficient: not_attested"),
        ([("Does it fit?", "mostly")], "insufficient: unit_mismatch"),
    ],
)
def test_an_attested_requirement_takes_the_latest_answer_to_its_question(bench, answers, expected):
    bench.require("attested", title="Does it fit?", at_least=3)
    del bench.plan["requirements"][0]["stage"]
    entry = {"kind": "attestation", "requirement": "R-1", "evidence": "Tried."}
    bench.record(*(entry | {"question": question, "answer": a} for question, a in answers))

    assert bench.outcome() == expected


@pytest.mark.parametrize(
    ("answer", "expected"), [("5", "pass"), ("9", "insufficient: unit_mismatch")]
)
def test_an_answer_must_be_on_the_scale_of_its_question(bench, answer, expected):
    question = "From 0 to 5, how well does it fit?"
    bench.require("attested", title=question, at_least=3)
    del bench.plan["requirements"][0]["stage"]
    entry = {"kind": "attestation", "requirement": "R-1", "evidence": "Tried."}
    bench.record(entry | {"question": question, "answer": answer})

    assert bench.outcome() == expected


def test_a_machine_unlike_the_one_tested_needs_an_equivalence_decision(bench):
    bench.require("work.rate", at_least=1)
    bench.run({"rate.csv": table("work.rate", [2]), "cards.txt": listing(1, 2)})
    bench.plan["system"]["tested"] = bench.check().configuration
    assert bench.outcome() == "pass"
    bench.plan["system"]["tested"] = {"GPU model": "2 × NVIDIA H200", "RAM": "2000 GiB"}
    changes = bench.check().changes
    assert bench.outcome() == "insufficient: changed_system, missing_run"
    assert changes[1].words == "RAM was 2000 GiB when tested, and is not reported here"

    entries = (one.model_dump(include={"what", "before", "after"}) for one in changes)
    bench.record(*({"kind": "equivalence", "nodes": "n1", **entry} for entry in entries))

    assert bench.outcome() == "pass"


def test_the_time_box_warns_and_substitutes_are_logged(bench):
    bench.plan["time_box"] = "1 h"
    bench.stage(
        repeats=3, duration="25 min", frozen={"dtype": "bf16"}, substitutions={"dtype": "fp16"}
    )
    bench.require("work.rate", at_least=1)
    bench.run(table("work.rate", [2]), context={"dtype": "fp16"})

    evaluation = bench.check()

    assert evaluation.runs[0].substitutions == {"dtype": "fp16"}
    assert "at least 1.25 h" in evaluation.warnings[-1]


def study_of(bench, nights, *entries, days=1, files=(), **context):
    def steps(median, swing):
        values = [median + swing * (step % 3 - 1) for step in range(300)]
        return table("train.step_time", [round(value, 6) for value in values], "s", step=range(300))

    bench.stage("clean")
    costs = {
        "suite_time": "40 min",
        "eval_window": "2 h",
        "pool_gpus": 1,
        "pause": "5 min",
        "reload": "15 min",
    }
    analysed(
        bench,
        "interference",
        "interference.slowdown",
        {"at_most": "5 %"},
        clean="clean",
        steps_per_night=12000,
        margin="5 %",
        **costs,
    )
    bench.run(
        {"steps.csv": steps(2, 0.01), "heat.csv": table("gpu.sm_clock", [1800], "MHz", gpu=0)},
        stage="clean",
    )
    for number, night in enumerate(nights, 1):
        bench.run(
            {"steps.csv": steps(*night), **dict(files)}, start=number * days * 1440, context=context
        )
    bench.record(*entries)
    plan = evidence.read_plan(bench.write_plan())
    (study,) = night_studies(plan, read_baseline(plan, bench.runs), read_runs(bench.runs).record)
    return study


@pytest.mark.parametrize(
    ("nights", "days", "reason"),
    [
        ([(2.12, 0.01)], 1, "6.0 % slower"),
        ([(2, 0.02), (2, 0.02)], 1, "doubled two nights running"),
        ([(2, 0.02), (2, 0.01), (2, 0.02)], 1, None),
        ([(2, 0.02), (2, 0.02)], 3, None),
        ([(2.09, 0.01)], 1, None),
    ],
)
def test_a_split_is_advised_by_the_margin_or_by_variance(bench, nights, days, reason):
    study = study_of(bench, nights, days=days)

    assert [reason in words for words in study.reasons] == [True] * bool(reason)
    assert ("a separate pool costs less" in study.advice) == bool(reason)
    assert (study.cap, study.costs["window"]) == (2, 2)


@pytest.mark.parametrize(("batch", "is_stale"), [("110", False), ("111", True), ("89", True)])
def test_the_decision_goes_stale_when_the_work_moves_by_more_than_a_tenth(bench, batch, is_stale):
    texts = ("clean_median", "shared_median", "checkpoint", "suite_version", "prompt_lengths")
    decision = {"kind": "placement", "stage": "load", "choice": "pool", "shape": {"batch": 100}}
    decision |= {"steps_per_night": 1, "concurrency": 2, **dict.fromkeys(texts, "1")}

    assert bool(study_of(bench, [(2, 0.01)], decision, batch=batch).stale) == is_stale


def test_noise_is_traced_in_order_and_a_possibility_is_called_one(bench):
    jobs = (
        "JobID|JobName|State|NodeList|Start|End\n"
        "7|eval-a|COMPLETED|n[1-2]|2026-03-03T10:05:00|2026-03-03T10:20:00\n"
        "8|eval-b|COMPLETED|n1|2026-03-01T10:05:00|2026-03-01T10:20:00\n"
        "9|eval-c|COMPLETED|other|2026-03-03T10:05:00|Unknown\n"
    )
    files = {"sacct.txt": jobs, "heat.csv": table("gpu.sm_clock", [1500], "MHz", gpu=0)}

    placement, host, device = study_of(bench, [(2.2, 0.01)], files=files).checks

    assert placement.words == "During run r2: 7 (eval-a) on n1. Mend this first."
    assert host.words.startswith("Not checked")
    assert "“GPU clock” fell by 17%" in device.words
    assert "a possibility, not proof" in device.words


@pytest.mark.parametrize("doubt", ["none", "overlap", "withheld", "changed"])
@pytest.mark.parametrize("is_analysis", [True, False])
def test_a_doubtful_reference_never_passes(bench, doubt, is_analysis):
    bench.stage("one", gpus_per_node=1, repeats=2)
    if is_analysis:
        analysed(
            bench, "scaling", "scaling.efficiency", {"at_least": "80 %"}, base="one", mode="weak"
        )
    else:
        bench.require("train.step_time", each="run", relative_to="one", at_most="120 %")
    files = {"t.csv": table("train.step_time", [1], "s"), "d.csv": table("driver.version", ["v1"])}
    bench.run(files, stage="one")
    bench.run(files | {"job.log": "x"}, stage="one", start=5 if doubt == "overlap" else None)
    bench.run(files | ({"d.csv": table("driver.version", ["v2"])} if doubt == "changed" else {}))
    if doubt == "withheld":
        bench.record({"kind": "withheld", "run": "r2", "file": "job.log"})

    assert bench.result().verdict == ("pass" if doubt == "none" else "insufficient")


def test_marks_past_the_limit_cannot_hide_a_slow_recovery(bench):
    analysed(bench, "recovery", "recovery.time", {"at_most": "2 min"})
    quick = [(2, "interrupted", {}), (2.5, "resumed", SAVED), (3, "first_useful_step", {})]
    slow = [(10, "interrupted", {}), (20, "resumed", SAVED), (25, "first_useful_step", {})]
    many = [(4 + n / 1000, "checkpoint", SAVED) for n in range(5000)]
    bench.run(marks((1, "checkpoint", SAVED), *quick, *many, *slow))

    assert bench.outcome() == "insufficient: gap"


def test_an_interruption_before_the_run_is_not_its_failure(bench):
    analysed(bench, "sustained", "sustained.failures", {"at_most": 0})
    log = "[    0.000000] Linux version 6.8.0\n[    1.500000] pci 0000:18:00.0: enabled\n"
    bench.run({"dmesg.txt": log, "marks.csv": marks((-120, "interrupted", {}))})

    assert bench.outcome() == "pass"
