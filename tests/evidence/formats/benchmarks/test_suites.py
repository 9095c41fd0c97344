"""Synthetic samples: SuperBench 0.11, ReFrame data version 4.2, OCP 2.0 and Slurm 23's sacct."""

import json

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
