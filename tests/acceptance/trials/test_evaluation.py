import pytest
from django.db import IntegrityError, transaction

from acceptance.common import blobs
from acceptance.jobs import services as jobs
from acceptance.trials.models import CachedSummary, Evaluation
from acceptance.trials.services.trials import evidence_changed
from acceptance.trials.storing import files
from acceptance.trials.verdicts import evaluation
from tests.acceptance.parties import browser_of, rates, stored


@pytest.mark.parametrize(
    ("values", "verdict"), [((100, 101), "pass"), ((101, 99.9), "fail"), ((101,), "insufficient")]
)
def test_the_verdict_follows_each_upload(agreed, values, verdict):
    assert agreed.result.verdict == "insufficient"

    agreed.run(rates(*values))

    assert agreed.trial.is_evaluating
    assert agreed.result.verdict == verdict
    assert not agreed.trial.is_evaluating


def test_a_late_file_makes_a_new_evaluation_and_leaves_the_old_one(agreed):
    run = agreed.run(rates(101, 102))
    assert agreed.result.verdict == "pass"
    first = agreed.trial.evaluation

    files.add_files(agreed.supplier, run, stored({"second.csv": rates(101, 50)["rates.csv"]}))

    assert agreed.result.verdict == "fail"
    assert Evaluation.objects.get(id=first.id).outcome == first.outcome
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        Evaluation.objects.update(verdict="pass")


def test_cached_summaries_give_the_same_evaluation(agreed):
    agreed.run(rates(101.25, 99.5))
    agreed.run({"rates.csv": "metric,gpu,value\nwork.rate,0,\n", "notes.bin": b"\0\1"})
    fresh = agreed.result
    assert CachedSummary.objects.count() == 2

    evidence_changed(agreed.trial, "Again.", None)

    assert agreed.result == fresh


def test_a_stored_file_that_was_altered_is_never_judged(agreed):
    run = agreed.run(rates(101, 77.125))
    blobs.path_of(run.files.get().sha256).write_text(rates(101, 177.125)["rates.csv"])

    jobs.run_due()

    assert agreed.trial.is_evaluating
    assert "missing or altered" in browser_of(agreed.customer).get(agreed.url("trial")).text


def test_an_upgrade_judges_again(agreed, settings):
    settings.VERSION = "99.0"
    before = agreed.trial.revision

    for _ in range(2):
        evaluation.reevaluate_after_upgrade()
    jobs.run_due()

    assert agreed.trial.revision == before + 1
    assert agreed.trial.evaluation.inputs["product_version"] == "99.0"
    assert (
        "judged the same evidence" not in browser_of(agreed.customer).get(agreed.url("trial")).text
    )


@pytest.mark.parametrize("is_signed", [False, True])
def test_the_page_says_when_an_upgrade_changed_the_verdict(
    agreed, settings, monkeypatch, is_signed
):
    agreed.run(rates(101, 102))
    if is_signed:
        agreed.decide()
    jobs.run_due()
    assert agreed.trial.evaluation.verdict == "pass"
    settings.VERSION, judge = "99.0", evaluation.judge
    monkeypatch.setattr(evaluation, "judge", lambda plan, runs, *rest, **_: judge(plan, [], *rest))

    evaluation.reevaluate_after_upgrade()
    jobs.run_due()

    page = browser_of(agreed.customer).get(agreed.url("trial")).text
    assert "Rackproof 99.0 judged the same evidence again" in page
    assert "from “Passed” to “Insufficient evidence”" in page
    assert ("An upgrade has changed the verdict since the signed decision" in page) is is_signed
    assert "The evidence has changed" not in page
