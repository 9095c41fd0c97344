"""`dcgmi diag`. Synthetic, in the layouts that the source of DCGM 2.0, 3.3 and 4 prints."""

import json

import pytest

V3, V4 = "dcgmi-diag/dcgm3-verbose.txt", "dcgmi-diag/dcgm4-pass-beside-error.txt"


def statuses(parsed, test):
    return {o["labels"].get("gpu"): o["value"] for o in parsed.find("diag.status", test=test)}


def named_gpus(parsed):
    return {o["labels"]["gpu"] for o in parsed.observations if "gpu" in o["labels"]}


def test_rows_without_a_name_continue_the_test(parse, sample):
    parsed = parse(sample(V3))

    assert statuses(parsed, "targeted_stress") == {"0": "pass", "1": "fail", "2": "warn"}
    assert statuses(parsed, "diagnostic") == {None: "pass"}
    assert statuses(parsed, "gpu_memory") == {None: "skip"}
    assert statuses(parsed, "page_retirement_row_remap") == {None: "pass"}
    assert len(parsed.find("diag.status")) == 7


def test_figures_are_read_across_wrapped_rows(parse, sample):
    parsed = parse(sample(V3))

    assert parsed.values("diag.bandwidth", gpu="2", direction="device_to_host") == [51.25]
    assert parsed.values("diag.bandwidth", gpu="2", direction="host_to_device") == [49.75]
    assert parsed.values("diag.latency", test="pcie") == [3.125]
    assert parsed.values("diag.rate", gpu="1", test="diagnostic") == [41234.56]
    assert parsed.values("diag.stress_level") == [1500.5, 4321]
    assert "49.75" in sample(V3).split("\n")[parsed.find("diag.bandwidth")[1]["line"] - 1]


def test_the_reason_for_a_skip_or_a_warning_is_not_an_error(parse, sample):
    error = parse(sample(V3)).one("tool.error")

    assert error["labels"] == {"test": "targeted_stress", "gpu": "1"}
    assert error["value"].endswith("did not reach desired stress level of 3000.0 for GPU 1")


def test_a_pass_beside_an_error_reports_both(parse, sample):
    parsed = parse(sample(V4))

    assert statuses(parsed, "memory") == {None: "pass", "2": "pass", "3": "pass"}
    assert parsed.one("tool.error", test="memory")["labels"] == {"test": "memory", "gpu": "2"}


def test_a_test_can_fail_while_every_gpu_passes(parse, sample):
    parsed = parse(sample(V4))

    assert statuses(parsed, "pcie") == {None: "fail", "2": "pass", "3": "pass"}
    assert parsed.one("tool.error", test="pcie")["labels"] == {"test": "pcie"}
    assert parsed.values("diag.bandwidth", gpu="2") == [88.5]


@pytest.mark.parametrize(
    ("prompt", "gpus"), [("", {"0", "1", "2"}), ("$ dcgmi diag -r 1 -i 4,6,7\n", {"4", "6", "7"})]
)
def test_pass_all_names_no_more_cards_than_were_tested(parse, sample, prompt, gpus):
    rows = sample(V3).splitlines(keepends=True)
    parsed = parse(prompt + "".join(rows[:10]) + rows[-1])

    assert named_gpus(parsed) == gpus
    assert parsed.values("diag.gpu_count") == [3]


def test_cards_without_results_are_not_named(parse, sample):
    parsed = parse(sample(V4).replace("2335, 2335      ", "2335, 2335, 2335"))

    assert named_gpus(parsed) == {"2", "3"}


def test_a_cut_table_does_not_let_the_whole_tests_pass_cover_a_skipped_card(parse, sample):
    parsed = parse("".join(sample(V4).splitlines(keepends=True)[:-2]))

    assert statuses(parsed, "targeted_power") == {"2": "pass"}
    assert parsed.cut_off


def test_every_iteration_counts(parse, sample):
    failed = sample(V3).replace("Pass - All", "Fail - All")
    parsed = parse(f"{sample(V3)}{failed}Aborting the iterative runs of the diagnostic\n")

    assert parsed.values("diag.status", test="pcie") == ["pass", "fail"]
    assert len(parsed.find("tool.error", test=None)) == 1


def test_json_of_version_4_keeps_cards_cpus_and_the_whole_test_apart(parse, sample):
    text = sample("dcgmi-diag/dcgm4-two-gpus.json")
    parsed = parse(text)

    assert statuses(parsed, "diagnostic") == {"0": "pass", "10": "fail", None: "fail"}
    assert parsed.one("diag.status", test="cpu_eud")["labels"]["entity"] == "CPU0"
    assert parsed.values("diag.rate", gpu="0") == [50123.25]
    assert parsed.values("tool.error") == ["Found 6 faulty memory elements on GPU 10"]
    assert parsed.values("gpu.serial") == ["0070000000010", None]
    assert parsed.values("dcgm.version") == ["4.2.1"]
    assert '"Fail"' in text.split("\n")[parsed.one("diag.status", gpu="10")["line"] - 1]


def test_json_of_version_3_lists_its_gpus_in_a_text(parse, sample):
    parsed = parse(sample("dcgmi-diag/dcgm3-failing.json"))

    assert statuses(parsed, "pcie") == {"4": "warn", "5": "warn"}
    assert statuses(parsed, "persistence_mode") == {None: "fail"}
    assert parsed.values("diag.bandwidth", gpu="5") == [6.25]
    assert parsed.values("tool.error") == ["Persistence mode is off."]
    assert named_gpus(parsed) == {"4", "5"}


def test_json_of_version_2_has_one_text_for_its_warnings(parse):
    result = {"gpu_ids": "1", "status": "Fail", "warnings": "Too slow"}
    tests = [{"name": "SM Stress", "results": [result]}]
    run = {"DCGM GPU Diagnostic": {"test_categories": [{"tests": tests}]}}
    parsed = parse(json.dumps({"iterations": [run], "result": "Fail", "warning": "Stopped"}))

    assert statuses(parsed, "sm_stress") == {"1": "fail"}
    assert set(parsed.values("tool.error")) == {"Too slow", "Stopped"}


@pytest.mark.parametrize(
    "text",
    [
        '{"DCGM Diagnostic": {"runtime_error": "Error: Diagnostic could not be run."}}\n',
        "Error: Diagnostic could not be run.\n",
    ],
)
def test_a_diagnostic_that_did_not_run_is_an_error(parse, text):
    assert parse(text).values("tool.error") == ["Error: Diagnostic could not be run."]
