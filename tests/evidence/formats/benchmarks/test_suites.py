"""Synthetic samples: SuperBench 0.11, ReFrame data version 4.2, OCP 2.0 and Slurm 23's sacct."""

import json

import pytest

from evidence.outputs import Ending, Severity

OCP = "ocp-diag/schema-2.jsonl"


def test_superbench_takes_only_final_digits_as_a_rank(sample):
    found = sample("superbench/two-nodes.jsonl")

    assert found.values("superbench.value", name="gemm-flops/fp16_flops", rank=0) == [
        610250.5,
        None,
    ]
    (nccl,) = found.all("superbench.value", test="nccl-bw:nvlink")
    assert nccl["labels"]["name"] == "nccl-bw:nvlink/allreduce_8_busbw"
    assert "rank" not in nccl["labels"]
    assert found.values("tool.error", node="rack-2") == ["gemm-flops/return_code:0 is 33"]


def test_an_indented_superbench_result_has_a_line_for_each_value(read):
    found = read("superbench", json.dumps({"a/b:0": 1.5, "a/b:1": "2", "node": "x"}, indent=2))

    assert [(o["value"], o["line"]) for o in found.observations] == [(1.5, 2), (None, 3)]


def test_a_reframe_retry_does_not_hide_the_failure(sample):
    found = sample("reframe/data-version-4.json")

    assert found.values("reframe.status", test="stream_check_1") == ["fail", "pass"]
    assert found.values("reframe.status", test="hpl_check") == ["skip"]
    assert found.quantities("reframe.value", name="triad bw") == [(150250.5, "MB/s")]


def test_reframe_success_without_thresholds_is_pointed_out(read):
    figure = {"name": "time", "value": 2.5, "unit": "s", "thres_lower": None, "thres_upper": None}
    case = {"unique_name": "solve", "result": "success", "perfvars": [figure]}

    found = read("reframe", json.dumps({"runs": [{"testcases": [case]}]}))

    assert found.values("reframe.status") == ["pass"]
    assert found.quantities("reframe.value", test="solve") == [(2.5, "s")]
    assert "no thresholds" in found.warnings


def test_ocp_series_interleave(sample):
    found = sample(OCP)

    assert found.quantities("ocp.measurement", name="pump") == [(4250, "rpm")]
    assert found.all("ocp.measurement", name="inlet")[0]["time"] == "2026-03-02T10:00:00+00:00"
    assert found.values("ocp.limit_max", hardware_id="bmc") == [35]
    assert found.values("ocp.measurement", name="mode") == ["quiet"]


def test_an_ocp_pass_is_reported_with_all_that_speaks_against_it(sample):
    found = sample(OCP)

    assert found.values("ocp.status") == ["pass"]
    assert found.values("ocp.diagnosis", name="inlet-hot") == ["fail"]
    assert found.values("tool.error") == ["sensor-lost: no reply"]
    assert "outside their own limits" in found.warnings
    assert sample(OCP, "COMPLETE", "ERROR").values("ocp.status") == ["fail"]


def test_ocp_before_schema_2_keeps_limits_beside_the_value(read):
    element = {"value": 90, "range": {"minimum": 80, "maximum": "Infinity"}}
    measurement = {"info": {"name": "copy", "unit": "MB/sec"}, "element": element}

    found = read("ocp-diag", json.dumps({"testStepArtifact": {"measurement": measurement}}))

    assert found.quantities("ocp.measurement", name="copy") == [(90, "MB/s")]
    assert found.values("ocp.limit_min") + found.values("ocp.limit_max") == [80, None]
    assert found.is_cut_off


def test_a_pipe_in_a_job_name_does_not_lose_the_record(sample):
    found = sample("sacct/delimited.txt")

    assert found.values("job.name", job=501) == ["burn|then|train"]
    assert found.values("job.state") == ["CANCELLED", "FAILED", "PENDING"]
    assert found.values("job.exit_code", job="501.batch") == ["137:0"]


def test_fixed_width_cells_may_be_blank_or_cut(sample):
    found = sample("sacct/fixed-width.txt")

    assert found.values("job.name") == ["soak run", "python"]
    assert found.values("job.state") == ["TIMEOUT", "OUT_OF_MEMORY"]
    assert found.values("job.exit_code") == ["0:0", "0:125"]


@pytest.mark.parametrize(
    ("key", "healthy", "broken"),
    [("gpu-burn/gpu_3_pass", 1, 0), ("gpu-burn/abort", 0, 1), ("cublas/gemm_correctness:2", 1, 0)],
)
def test_superbench_can_fail_with_return_code_0(read, key, healthy, broken):
    nodes = ({"node": "rack-1", key: healthy}, {"node": "rack-2", key: broken})

    found = read("superbench", "".join(f"{json.dumps(node)}\n" for node in nodes))

    assert found.coverage.hosts == ("rack-1", "rack-2")
    assert [one.labels for one in found.problems()] == [
        {"node": "rack-2", "test": key.partition("/")[0]}
    ]


def test_superbench_minus_one_is_no_time(read):
    assert read("superbench", '{"cudnn/conv_time:0": -1}\n').values("superbench.value") == [None]


def reframe_report(cmdline="reframe -r", announced=1, **more):
    times = {"time_start": "2026-03-02T10:00:00+0100", "time_end": "2026-03-02T10:05:00+0100"}
    session = {"cmdline": cmdline, "hostname": "login-1", **times}
    case = {"unique_name": "solve", "result": "success", "nodelist": ["rack-1", "rack-2"], **more}
    runs = [{"num_cases": announced, "testcases": [case]}]
    return json.dumps({"session_info": session, "runs": runs})


def test_reframe_ran_on_its_cases_nodes_and_not_on_the_login_node(read):
    coverage = read("reframe", reframe_report()).coverage

    assert (coverage.hosts, coverage.span.seconds) == (("rack-1", "rack-2"), 300)
    assert (coverage.ending, coverage.problems) == (Ending.WHOLE, ())


@pytest.mark.parametrize(
    ("report", "severity", "labels"),
    [
        (reframe_report("reframe --dry-run"), Severity.FAILED, {}),
        (reframe_report(announced=2), Severity.LEFT_OUT, {}),
        (reframe_report(result="failure"), Severity.FAILED, {"test": "solve"}),
    ],
)
def test_what_speaks_against_a_reframe_report(read, report, severity, labels):
    problem = read("reframe", report).problems()[0]

    assert (problem.severity, problem.labels) == (severity, labels)


def ocp_run(*steps, numbers=range(99)):
    records = [
        {"testRunArtifact": {"testRunStart": {"dutInfo": {"name": "rack-1"}}}},
        *({"testStepArtifact": step} for step in steps),
        {"testRunArtifact": {"testRunEnd": {"status": "COMPLETE", "result": "PASS"}}},
    ]
    return "".join(
        json.dumps({**record, "sequenceNumber": n, "timestamp": f"2026-03-02T10:0{n}:00Z"}) + "\n"
        for n, record in zip(numbers, records, strict=False)
    )


def test_ocp_names_its_machine_and_time(read):
    coverage = read("ocp-diag", ocp_run()).coverage

    assert (coverage.hosts, coverage.span.seconds) == (("rack-1",), 60)
    assert (coverage.ending, coverage.problems) == (Ending.WHOLE, ())


@pytest.mark.parametrize(
    ("value", "check", "limit", "holds"),
    [
        (5, "GREATER_THAN", 5, False),
        (5, "GREATER_THAN_OR_EQUAL", 5, True),
        ("down", "EQUAL", "up", False),
        ("x8", "IN_SET", ["x16"], False),
        ("x16", "IN_SET", ["x16"], True),
    ],
)
def test_an_ocp_pass_is_held_to_its_own_validators(read, value, check, limit, holds):
    reading = {"name": "link", "value": value, "validators": [{"type": check, "value": limit}]}

    problems = read("ocp-diag", ocp_run({"measurement": reading})).problems()

    assert [one.metrics for one in problems] == ([] if holds else [{"ocp.status"}])


def test_ocp_shows_what_is_missing_and_what_was_fatal(read):
    fatal = {"log": {"severity": "FATAL", "message": "lost the bus"}}
    unfinished = ocp_run().partition("\n")[0]

    assert read("ocp-diag", ocp_run(numbers=[0, 2])).problems(Severity.LEFT_OUT)
    assert read("ocp-diag", f"{unfinished}\n{ocp_run()}").is_cut_off
    assert read("ocp-diag", ocp_run(fatal)).values("tool.error") == ["lost the bus"]


@pytest.mark.parametrize(("end", "last"), [("2026-03-02T11:00:00", "11:00"), ("Unknown", None)])
def test_sacct_spans_its_jobs_once_they_have_all_ended(read, end, last):
    coverage = read(
        "sacct",
        "JobID|State|NodeList|Start|End\n"
        "7|COMPLETED|rack-1|2026-03-02T10:00:00|2026-03-02T10:30:00\n"
        f"8|RUNNING|rack-2|2026-03-02T10:10:00|{end}\n",
    ).coverage

    assert (coverage.span and f"{coverage.span.last:%H:%M}") == last
    assert coverage.hosts == ()
