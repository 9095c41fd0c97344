from unittest.mock import patch

from acceptance.jobs import services as jobs
from acceptance.trials import workloads
from acceptance.trials.models import CachedWorkload
from evidence.views.pictures.workload import review
from tests.acceptance.parties import browser_of, rates
from tests.acceptance.trials.counted_runs import counted_runs_of
from tests.evidence.bench import table

PLAN = """\
title: Training, and another test
system: {nodes: gpu-01, gpus_per_node: 2}
stages:
  train: {frozen: {precision: bf16}, substitutions: {precision: [fp16]}}
  warm: {}
  load: {}
analyses: [{kind: cost, stage: train, currency: USD, per_gpu_hour: 2}]
requirements:
  - {id: T, stage: train, metric: train.throughput, at_least: 90 tokens/s, source: specification}
  - {id: C, stage: load, metric: work.rate, each: gpu, at_least: 100 GB/s, source: specification}
"""


def train(parties, rate, stage="train"):
    log = {"log.csv": table("train.throughput", [rate], "tokens/s")}
    parties.run(log, stage=stage, context={"precision": "fp16"})


def test_a_job_keeps_the_figures_and_only_a_run_of_the_workload_makes_them_again(parties):
    parties.agree(PLAN)
    train(parties, 100)
    train(parties, 55, stage="warm")
    jobs.run_due()
    evaluation = parties.trial.evaluation
    kept, is_current = workloads.kept_workload(evaluation)
    whole = review(parties.trial.plan.plan, counted_runs_of(evaluation), evaluation.joint_record)
    assert is_current
    assert kept.review.figures == whole.figures
    assert [one.pictures for one in kept.review.sections] == [
        one.pictures for one in whole.sections
    ]
    assert {row.stage for row in whole.figures} == {"train", "warm"}

    with patch.object(workloads, "review", wraps=review) as made:
        parties.run(rates(110, 111))
        jobs.run_due()
        assert (made.call_count, workloads.kept_workload(parties.trial.evaluation)[1]) == (0, True)
        train(parties, 120)
        jobs.run_due()
        assert made.call_count == 1

    shown = browser_of(parties.customer).get(parties.url("workload"))
    assert shown.context["workload"].figures[0].median == 110
    assert "Run r4 used precision fp16." in shown.text


def test_figures_that_lag_are_called_so_and_nothing_is_decided_on_them(parties):
    parties.agree(PLAN)
    train(parties, 100)
    jobs.run_due(leaving=["keep_workload"])
    page = browser_of(parties.customer)
    assert "still being worked out" in page.get(parties.url("workload")).text
    assert page.get(parties.url("place-evaluation", "train")).status_code == 409

    jobs.run_due()
    CachedWorkload.objects.update(product_version="0.0.1", inputs="", workload="of another form")
    assert "still being worked out" in page.get(parties.url("workload")).text
    jobs.run_due()
    assert "still being worked out" not in page.get(parties.url("workload")).text


def test_a_plan_without_a_workload_keeps_none(agreed):
    agreed.run(rates(110, 111))
    jobs.run_due()

    assert not CachedWorkload.objects.exists()
