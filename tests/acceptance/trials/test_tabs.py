import pytest

from acceptance.trials.models import Trial
from acceptance.trials.tabs import navigation
from tests.acceptance.parties import browser_of


def titles(links):
    return [link.title + "*" * link.is_current for link in links]


def test_a_page_shows_its_tab_and_the_pages_beside_it(agreed):
    shown = browser_of(agreed.customer).get(agreed.url("findings")).context["navigation"]

    assert titles(shown.tabs) == ["Verdict", "Plan", "Nodes", "Evidence", "Sign-off*", "Record"]
    assert titles(shown.pages) == ["Decision", "Findings*"]


@pytest.mark.parametrize(
    ("kind", "evidence"), [({"is_scheduled": True}, "rounds/"), ({"parent": Trial()}, "runs/")]
)
def test_a_trial_that_takes_no_decision_offers_none(kind, evidence):
    shown = navigation(Trial(**kind), "findings")

    assert titles(shown.tabs) == ["Verdict", "Plan", "Nodes", "Evidence", "Findings*", "Record"]
    assert shown.tabs[3].url.endswith(evidence)
    assert shown.pages == []
