from acceptance.trials.services import plans
from evidence.documents.tree import dump_tree
from tests.acceptance.parties import browser_of


def test_each_change_since_the_agreed_version_is_put_down_to_its_party(agreed):
    document = agreed.trial.plan.plan.as_written()
    document["requirements"][0] |= {"title": "Rate", "at_least": "90 GB/s"}
    plans.propose_plan(agreed.supplier, dump_tree(document), after=1)
    document["requirements"][0]["title"] = "Bandwidth"
    plans.propose_plan(agreed.customer, dump_tree(document), after=2)

    shown = browser_of(agreed.customer).get(agreed.url("plan"))

    loosened, renamed = map(str, shown.context["changes"])
    assert loosened == "C-1 Bandwidth: 100 → 90 GB/s, by the supplier"
    assert renamed.endswith("→ “Bandwidth”, by the customer")
    assert "1 makes the plan easier to pass." in shown.text
    assert '<tr class="flagged fail">' in shown.text
