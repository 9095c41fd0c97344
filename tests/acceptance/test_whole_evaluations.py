from acceptance.trials.views import plans
from tests.acceptance.parties import browser_of


def test_a_page_that_reads_a_whole_evaluation_is_noticed(agreed, whole_evaluations, monkeypatch):
    def every_run(evaluation):
        return evaluation.result.runs

    assert agreed.result.runs == ()
    assert not whole_evaluations
    monkeypatch.setattr(plans, "deliveries_of", every_run)

    browser_of(agreed.customer).get(agreed.url("artifacts"))

    (noticed,) = whole_evaluations
    whole_evaluations.clear()
    assert noticed.startswith("GET artifacts, in ")
    assert noticed.endswith("every_run")
