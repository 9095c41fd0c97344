import re
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.common import clock
from acceptance.demo.server import Server
from acceptance.editor import drafts, dry_runs
from acceptance.jobs import services as jobs
from evidence.documents.tree import load_tree
from evidence.plan import cells, sheet_columns, starters
from tests.acceptance.parties import browser_of
from tests.evidence.plan.test_writing import CUSTOMERS


@pytest.fixture
def page(parties):
    return browser_of(parties.customer)


def answers(page, url):
    form = page.get(url).context["form"]
    return {field.name: field.value() for field in form if field.value()}


def starter(name):
    return load_tree(starters.source(name)).root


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
    drafts.start(parties.customer, starter("cluster"))

    assert browser_of(parties.supplier).get(parties.url("draft-csv")).status_code == 409


def test_a_spreadsheet_is_imported_by_its_mapping(parties, page):
    drafts.start(parties.customer, None)
    sheet = SimpleUploadedFile("matrix.csv", CUSTOMERS.replace("Quantity", "Größe").encode())
    form = page.post(parties.url("import-sheet"), {"sheet": sheet}).context["form"]

    page.post(
        parties.url("import-sheet"), {f.name: f.value() for f in form} | {"column_3": "metric"}
    )

    assert (
        "In stage Load, every reading of “Compute rate” on each node: at least 320.5 TFLOP/s."
        in page.get(parties.url("edit-draft", "requirements", 0)).text
    )


def test_a_dry_run_proposes_thresholds_from_a_reference(parties, page):
    drafts.start(parties.customer, starter("nvidia-server"))
    sample = SimpleUploadedFile("burn.log", Server("reference").burn_log().encode())

    sent = page.post(parties.url("try-draft"), {"stage": "load", "samples": sample, "margin": "5"})
    assert "The files are being read" in page.get(sent.url).text
    jobs.run_due()

    shown = page.get(sent.url)
    assert "Proposed thresholds for C-2" in shown.text
    tried = {one.result.id: one.result for one in shown.context["answer"].tried}
    assert (tried["C-1"].verdict, tried["X-1"].verdict) == ("pass", "insufficient")
    rules = {item["id"]: item for item in draft(parties)["requirements"]}
    floor = float(re.fullmatch(r"(\d+) Gflop/s", rules["C-2"]["at_least"])[1])
    assert floor == pytest.approx(0.95 * min(row.value for row in tried["C-2"].values), rel=1e-3)
    assert (rules["C-2"]["source"], rules["V-3"]["at_least"]) == ("reference_server", None)
    assert list(parties.trial.drafts.get().files) == ["burn.log"]


def try_on_a_burn_log(parties, page):
    drafts.start(parties.customer, starter("nvidia-server"))
    sample = SimpleUploadedFile("burn.log", Server("reference").burn_log().encode())
    answers = {"stage": "load", "samples": sample, "margin": "5"}
    return page.post(parties.url("try-draft"), answers).url


def test_a_dry_run_overwrites_no_threshold_that_was_typed_while_it_read(parties, page, monkeypatch):
    address, dry_run = try_on_a_burn_log(parties, page), dry_runs.dry_run

    def overtaken(*arguments):
        with drafts.changing(parties.customer) as document:
            next(one for one in document["requirements"] if one["id"] == "C-2")["at_least"] = "1"
        return dry_run(*arguments)

    monkeypatch.setattr(dry_runs, "dry_run", overtaken)
    jobs.run_due()

    assert "A colleague has changed those requirements" in page.get(address).text
    assert {item["id"]: item.get("at_least") for item in draft(parties)["requirements"]}[
        "C-2"
    ] == "1"


def test_a_dry_run_that_broke_its_worker_says_so_and_is_not_repeated(parties, page, monkeypatch):
    address = try_on_a_burn_log(parties, page)
    monkeypatch.setattr(dry_runs, "dry_run", Mock(side_effect=MemoryError))

    jobs.run_due()
    with clock.set_to(clock.now() + timedelta(minutes=1)):
        jobs.run_due()

    assert "ran out of memory" in page.get(address).text
    assert dry_runs.dry_run.call_count == 1


def import_sheet(parties, page, text):
    sheet = SimpleUploadedFile("matrix.csv", text.encode())
    form = page.post(parties.url("import-sheet"), {"sheet": sheet}).context["form"]
    mapped = page.post(parties.url("import-sheet"), {f.name: f.value() for f in form})
    assert mapped.status_code == 302, mapped.context["form"].errors


def titles(parties):
    return {item["id"]: item.get("title") for item in draft(parties)["requirements"]}


def test_a_row_may_lack_any_column_and_hold_any_text(parties, page):
    drafts.start(parties.customer, None)
    import_sheet(parties, page, "ID,Requirement,Criterion\nA1,GPU temperature under load,≤ 83 °C")
    for column in set(sheet_columns.COLUMNS) - {"informational"}:
        shaped = {"spread": "x between y", "warn": "≥ {a/b}"}
        text = "a = b" if column in cells.PAIRS else shaped.get(column, "{a/b}")
        import_sheet(parties, page, f"{column}\n{text}")

    overview = page.get(parties.url("draft"))

    assert "A1 GPU temperature under load" in overview.text
    assert "How is it measured?" in overview.text
    for place in range(len(titles(parties))):
        url = parties.url("edit-draft", "requirements", place)
        assert page.post(url, answers(page, url)).status_code == 200
    for route in ("draft-csv", "draft-xlsx", "try-draft"):
        assert page.get(parties.url(route)).status_code == 200


def test_a_row_is_saved_where_it_now_is_and_a_removed_one_overwrites_no_other(parties, page):
    drafts.start(parties.customer, None)
    rows = "".join(f"{name},{name},load,a.b,yes\n" for name in "ABC")
    import_sheet(parties, page, "ID,Title,Stage,Metric,Informational\n" + rows)
    first, second = (parties.url("edit-draft", "requirements", place) for place in (0, 1))
    a, b = answers(page, first), answers(page, second)
    for _ in range(2):
        page.post(first, a | {"remove": ""})

    page.post(second, b | {"title": "Mine"})
    told = page.post(first, a | {"title": "Back"})

    assert titles(parties) == {"B": "Mine", "C": "C"}
    assert "A colleague removed" in told.text
    page.post(first, {f.name: f.value() for f in told.context["form"] if f.value()})
    assert titles(parties) == {"B": "Mine", "C": "C", "A": "Back"}


def test_a_requirement_is_added_once_and_never_over_another(agreed, page):
    drafts.start(agreed.customer, None)
    url = agreed.url("add-to-draft", "requirements")
    new = {"id": "N", "stage": "load", "metric": "a.b", "informational": "on"}

    assert [page.post(url, new).status_code for _ in range(2)] == [302, 302]
    assert "already has the requirement C-1" in page.post(url, new | {"id": "C-1"}).text
    assert list(titles(agreed)) == ["C-1", "N"]


def test_a_stale_page_neither_restarts_nor_discards_a_colleagues_draft(agreed, page):
    drafts.start(agreed.customer, None)
    seen = page.get(agreed.url("draft")).context["revision"]
    import_sheet(agreed, page, "Title\nTheirs")

    for stale in ({"starter": "cluster"}, {"starter": "discard", "revision": seen}):
        assert "meanwhile" in page.post(agreed.url("start-draft"), stale, follow=True).text
    assert "Theirs" in titles(agreed).values()


@pytest.mark.parametrize("each", ["GPU", "each GPU"])
def test_editing_an_imported_row_changes_only_what_was_typed(parties, page, each):
    drafts.start(parties.customer, None)
    header = "ID,Stage,Metric,Each,Criterion,Source,Method\n"
    import_sheet(parties, page, f'{header}A,load,a.b,{each},=> 3 W,Reference server,"One\nTwo"')
    before, url = draft(parties)["requirements"][0], parties.url("edit-draft", "requirements", 0)
    shown = page.get(url).text

    page.post(url, answers(page, url) | {"title": "New", "method": "One\r\nTwo"})

    assert '<option value="GPU" selected>Each card</option>' in shown
    assert '<textarea name="method"' in shown
    assert draft(parties)["requirements"] == [before | {"title": "New"}]
    assert "on each card: at least 3 W" in page.get(url).text


def test_sheets_without_ids_add_to_each_other(parties, page):
    drafts.start(parties.customer, None)

    for sheet in ("Title\nOne", "ID,Title\n,Two\nR-2,Three", "Title\nOne"):
        import_sheet(parties, page, sheet)

    assert titles(parties) == {"R-1": "One", "R-3": "Two", "R-2": "Three"}


def test_a_draft_with_a_rule_that_cannot_pass_is_not_called_ready(agreed, page):
    drafts.start(agreed.customer, None)
    assert "ready to be signed" in page.get(agreed.url("draft")).text
    url = agreed.url("edit-draft", "requirements", 0)

    page.post(url, answers(page, url) | {"metric": "gpu.temperature"})

    shown = page.get(agreed.url("draft")).text
    assert "ready to be signed" not in shown
    assert "is measured in a unit such as °C, and its limit is 100 GB/s" in shown


def test_every_criterion_can_be_typed_and_is_read_back(agreed, page):
    drafts.start(agreed.customer, None)
    url = agreed.url("edit-draft", "requirements", 0)
    typed = {
        "at_least": "",
        "except": "device = mlx5_2\nvalue = none",
        "version_at_least": "28.39",
        "none_of": '28.40.1000, "28.41, patched"',
        "warn": "same on all nodes",
    }

    assert page.post(url, answers(page, url) | typed).status_code == 302

    rule = draft(agreed)["requirements"][0]
    assert rule["except"] == {"device": ["mlx5_2"], "value": ["none"]}
    assert (rule["none_of"], rule["warn"]) == (["28.40.1000", "28.41, patched"], {"same": "nodes"})
    assert "a warning if it differs between nodes." in page.get(url).text
    looser = answers(page, url) | {"warn": "version at least 28.1"}
    assert list(page.post(url, looser).context["form"].errors) == ["warn"]


def test_an_imported_row_shows_all_its_problems(parties, page):
    drafts.start(parties.customer, None)
    import_sheet(parties, page, "ID,Stage,Metric,Each,Statistic,Min\nA1,a,job.state,x,share,5%")

    (row,) = page.get(parties.url("draft")).context["rows"]

    for words, problem in zip(
        ("It must hold for: “x”", "“The share of readings that are”"), row.problems, strict=True
    ):
        assert words in problem


def test_a_profile_keeps_its_answers_after_a_slip_and_then_gives_a_whole_draft(parties, page):
    chosen = {"starter": "profile", "hardware": "mi300x", "fabric": "roce", "length": "short"}

    refused = page.post(parties.url("start-draft"), chosen | {"nodes": "gpu-[01-"})
    assert refused.context["form"].errors.keys() == {"nodes"}
    assert refused.context["form"]["hardware"].value() == "mi300x"

    shown = page.post(parties.url("start-draft"), chosen | {"nodes": "gpu-[01-04]"}, follow=True)
    assert "ready to be signed" in shown.text
    assert draft(parties)["system"]["nodes"] == "gpu-[01-04]"

    url = parties.url("edit-draft", "system", 0)
    page.post(url, answers(page, url) | {"nodes": "gpu-[01-08]"})
    assert draft(parties)["stages"]["pairs"]["pairs"]["gpu-08"] == "gpu-01"
