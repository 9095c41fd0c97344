import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.demo.server import Server
from acceptance.editor import drafts
from tests.acceptance.parties import browser_of
from tests.evidence.plan.test_writing import CUSTOMERS


@pytest.fixture
def page(parties):
    return browser_of(parties.customer)


def answers(page, url):
    form = page.get(url).context["form"]
    return {field.name: field.value() for field in form if field.value()}


def draft(parties):
    return parties.trial.drafts.get().document


def test_opening_and_keeping_every_part_changes_nothing(agreed, page):
    drafts.start(agreed.customer, None)
    for section in ("requirements", "stages", "artifacts", "system"):
        url = agreed.url("edit-draft", section, 0)
        assert page.post(url, answers(page, url)).status_code == 302

    page.post(agreed.url("draft"), {"after": 1, "carry_over": "on"})

    assert agreed.trial.plan_versions.get(number=2).digest == agreed.trial.plan.digest


def test_errors_stand_beside_their_fields(agreed, page):
    drafts.start(agreed.customer, None)
    url = agreed.url("edit-draft", "requirements", 0)
    given = answers(page, url)

    for change, field in (
        ({"at_least": "fast"}, "at_least"),
        ({"source": ""}, "source"),
        ({"where": "x"}, "where"),
        ({"at_least": ""}, "at_least"),
    ):
        assert list(page.post(url, given | change).context["form"].errors) == [field]


def test_a_colleagues_change_is_not_overwritten_unseen(agreed, page):
    drafts.start(agreed.customer, None)
    url = agreed.url("edit-draft", "requirements", 0)
    stale = answers(page, url)
    page.post(url, stale | {"title": "Theirs"})

    assert "A colleague changed this" in page.post(url, stale | {"title": "Mine"}).text
    assert draft(agreed)["requirements"][0]["title"] == "Theirs"


def test_renaming_a_stage_renames_it_everywhere(agreed, page):
    drafts.start(agreed.customer, None)
    url = agreed.url("edit-draft", "stages", 0)

    page.post(url, answers(page, url) | {"name": "burn"})

    assert "ready to be signed" in page.get(agreed.url("draft")).text
    assert draft(agreed)["requirements"][0]["stage"] == ["burn"]


def test_the_other_party_does_not_see_a_draft(parties):
    drafts.start(parties.customer, "cluster")

    assert browser_of(parties.supplier).get(parties.url("draft-csv")).status_code == 409


def test_a_spreadsheet_is_imported_by_its_mapping(parties, page):
    drafts.start(parties.customer, None)
    sheet = SimpleUploadedFile("matrix.csv", CUSTOMERS.replace("Quantity", "Größe").encode())
    form = page.post(parties.url("import-sheet"), {"sheet": sheet}).context["form"]

    page.post(
        parties.url("import-sheet"), {f.name: f.value() for f in form} | {"column_3": "metric"}
    )

    assert (
        "In stage load, every reading of burn.rate on each node: at least 320.5 TFLOP/s."
        in page.get(parties.url("draft")).text
    )


def test_a_dry_run_proposes_thresholds_from_a_reference(parties, page):
    drafts.start(parties.customer, "nvidia-server")
    sample = SimpleUploadedFile("burn.log", Server("reference").burn_log().encode())

    shown = page.post(parties.url("try-draft"), {"stage": "load", "samples": sample, "margin": "5"})

    tried = {one.result.id: one.result for one in shown.context["tried"]}
    assert (tried["C-1"].verdict, tried["X-1"].verdict) == ("pass", "insufficient")
    rules = {item["id"]: item for item in draft(parties)["requirements"]}
    floor = float(re.fullmatch(r"(\d+) Gflop/s", rules["C-2"]["at_least"])[1])
    assert floor == pytest.approx(0.95 * min(row.value for row in tried["C-2"].values), rel=1e-3)
    assert (rules["C-2"]["source"], rules["V-3"]["at_least"]) == ("reference_server", None)
    assert list(parties.trial.drafts.get().files) == ["burn.log"]
