import pytest

from evidence.documents.model import parse_document
from evidence.errors import InvalidDocument
from evidence.plan.changes import unchanged_stages
from evidence.plan.differences import differences
from evidence.plan.retelling import with_names
from evidence.plan.schema import Plan
from evidence.plan.wording import metric_title

PLAN = """\
title: One server
system: {nodes: [gpu-01], gpus_per_node: 1}
stages: {load: {}}
requirements: [{id: C-1, stage: load, metric: work.rate, at_least: 1 GB/s, source: specification}]
"""


def plan_with(terms):
    return parse_document(Plan, f"{PLAN}certificate: {{{terms}}}\n")


def test_a_change_of_the_terms_is_told_in_words_and_keeps_the_results():
    old = plan_with("warranty_start: On acceptance")
    new = plan_with("warranty_start: 2027-03-01, order_number: 0042, acceptance_words: Taken.")

    assert sorted(map(str, differences(old, new))) == [
        "Certificate: order number not stated → 0042",
        "Certificate: warranty start on acceptance → 2027-03-01",
        "Certificate: words of acceptance not stated → “Taken.”",
    ]
    assert unchanged_stages(old, new) == ["load"]
    assert Plan.model_validate(new.as_json()).certificate == new.certificate


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        (f"acceptance_words: {'w' * 801}", "801 characters, and the certificate has room for 800"),
        ("warranty_start: 01/03/2027", "or a date such as 2027-03-01"),
    ],
)
def test_terms_that_cannot_be_printed_are_refused(terms, cause):
    with pytest.raises(InvalidDocument, match=cause):
        plan_with(terms)


def test_a_report_retells_only_the_plans_own_ids():
    plan = parse_document(
        Plan, PLAN.replace("load", "kernel_log").replace("work.rate", "gpu.power")
    )

    retold = with_names("Stage kernel_log: no gpu.power in gpu.power.csv at stage 2.", plan)

    title = metric_title("gpu.power")
    assert retold == f"Stage “Kernel log”: no “{title}” in gpu.power.csv at stage 2."


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("no file reports work.rate.", "no file reports “Work rate” (“work.rate”)."),
        ("Did you mean `gemm.rate`?", "Did you mean “Matrix multiplication rate” (“gemm.rate”)?"),
        ("would have shown kernel.xid", "would have shown “Xid”"),
        ("Add `tool -q gpu.power` of stage load", "Add “tool -q gpu.power” of stage “Load”"),
        ("give the run's `timezone`", "give the run's time zone (“timezone”)"),
        ("gpu-01, placement out_of_place", "gpu-01, placement out of place"),
        ("after/driver.version is cut off", "after/driver.version is cut off"),
    ],
)
def test_what_must_be_typed_stays_beside_its_name(stored, shown):
    plan = parse_document(Plan, PLAN)

    assert with_names(stored, plan) == with_names(shown, plan) == shown


def test_a_date_with_dots_has_its_day_first():
    assert str(plan_with("warranty_start: 01.03.2027").certificate.warranty_start) == "2027-03-01"
