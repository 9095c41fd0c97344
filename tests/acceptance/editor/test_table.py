"""The table of requirements, posted as a browser would post it."""

import json
from html.parser import HTMLParser

import pytest

from acceptance.editor import drafts, table, table_edits
from evidence.documents.tree import load_tree
from evidence.plan import starters
from evidence.plan.fields import named_nodes
from evidence.plan.profiles import LENGTHS, hardware, plan_for
from tests.acceptance.parties import PLAN, browser_of

TWO = PLAN + (
    "  - {id: T-1, stage: load, metric: gpu.temperature, at_most: 85 degC, artifact: rates,\n"
    "     source: specification}\n"
)


class Table(HTMLParser):
    """What a page's fields hold, and their names by their labels."""

    def __init__(self, response):
        super().__init__()
        self.response, self.values, self.names, self._open = response, {"row": []}, {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        own = dict(attributes)
        name = own.get("name")
        self.names[own.get("aria-label")] = name
        if name == "row":
            self.values["row"].append(own["value"])
        elif own.get("type") == "checkbox":
            self.values |= {name: "on"} if "checked" in own else {}
        elif tag == "input":
            self.values[name] = own.get("value", "")
        elif tag in ("select", "textarea"):
            self._open = name
        elif tag == "option" and ("selected" in own or self._open not in self.values):
            self.values[self._open] = own["value"]

    def handle_data(self, data):
        if self.lasttag == "textarea" and self._open:
            self.values[self._open] = data

    def handle_endtag(self, tag):
        self._open = None if tag in ("select", "textarea") else self._open

    def __getitem__(self, label):
        return self.values.get(self.names[label])

    def send(self, typed=None, **button):
        values = self.values | {self.names[label]: text for label, text in (typed or {}).items()}
        sent = {name: value for name, value in values.items() if value is not None}
        url = self.response.wsgi_request.get_full_path()
        return Table(self.response.client.post(url, sent | (button or {"next": ""}), follow=True))


@pytest.fixture
def opened(parties):
    parties.agree(TWO)
    drafts.start(parties.customer, None)
    client = browser_of(parties.customer)
    return lambda: Table(client.get(parties.url("draft")))


def draft(parties):
    return parties.trial.drafts.get().document


def documents():
    yield from (load_tree(starters.source(name)).root for name in starters.NAMES)
    for name in hardware():
        yield plan_for(name, named_nodes("gpu-[01-04]"), "infiniband", LENGTHS["full"]).as_written()


def test_every_shipped_row_is_unchanged_by_leaving_or_by_retyping_what_it_shows():
    seen = set()
    for document in documents():
        new = [one for one in document["requirements"] if json.dumps(one) not in seen]
        seen.update(map(json.dumps, new))
        for row in table.rows_of(document | {"requirements": new}):
            posted = {one.name: one.value for one in row.fields if one.value}
            assert table_edits.edits_in([row.shown], posted) == []
            typed = {one.name.partition("-")[2]: one.value for one in row.limits if one.value}
            assert json.dumps(table_edits.edited(row.item, typed)) == json.dumps(row.item)
    assert len(seen) > 150


def test_saving_an_untouched_page_changes_nothing(parties):
    document = plan_for(
        "hgx-h100", named_nodes("gpu-[01-04]"), "roce", LENGTHS["full"]
    ).as_written()
    document["requirements"][0] |= {"source_note": " Two\nlines ", "equals": "a  <b>\n“c”"}
    document["requirements"][1] |= {"source": "Reference server"}
    drafts.start(parties.customer, document)
    before = parties.trial.drafts.get().text

    shown = Table(browser_of(parties.customer).get(parties.url("draft"))).send()

    assert "Nothing changed." in shown.response.text
    assert parties.trial.drafts.get().text == before


def test_one_save_takes_every_change_and_calls_a_loosening_so(parties, opened):
    typed = {"C-1 At least": "90", "T-1 At most": "20-80", "T-1 Source": "reference_server"}

    shown = opened().send(typed | {"C-1 Owed by": "customer"})

    rate, heat = draft(parties)["requirements"]
    assert rate["at_least"] == "90 GB/s"
    assert (heat["at_least"], heat["at_most"]) == ("20 degC", "80 degC")
    assert (heat["source"], shown["T-1 Owed by"]) == ("reference_server", "customer")
    assert [row.tone for row in shown.response.context["rows"]] == ["fail", "warn"]
    assert "C-1 Rate of each card: 100 → 90 GB/s" in shown.response.text


def test_a_row_without_an_artifact_has_an_owner_of_its_own_and_keeps_its_runs(parties, opened):
    with drafts.changing(parties.customer) as document:
        del document["requirements"][1]["artifact"]

    opened().send({"T-1 Owed by": "customer"}, after=1, carry_over="on")

    version = parties.trial.plan_versions.get(number=2)
    assert (version.plan.requirements[1].owner, version.plan.artifacts[0].owner) == (
        "customer",
        "supplier",
    )
    assert "load" in version.proposal.content["carry_over"]


def test_a_mistake_saves_nothing_leads_nowhere_and_loses_nothing(parties, opened):
    before, add = draft(parties), parties.url("add-to-draft", "requirements")

    shown = opened().send({"C-1 At least": "1,500", "T-1 At most": "80"}, next=add)

    assert draft(parties) == before
    assert (shown["C-1 At least"], shown["T-1 At most"]) == ("1,500", "80")
    assert shown.response.text.count("1,500 could mean 1500 or 1.5.") == 2
    assert shown.send({"C-1 At least": "1500"}, next=add).response.redirect_chain == [(add, 302)]
    limits = [one.get("at_least") or one["at_most"] for one in draft(parties)["requirements"]]
    assert limits == ["1500 GB/s", "80 degC"]


def test_a_version_has_what_was_typed_and_not_yet_saved(parties, opened):
    opened().send({"C-1 At least": "120"}, after=1)

    assert (
        str(parties.trial.plan_versions.get(number=2).plan.requirements[0].at_least) == "120 GB/s"
    )


def test_colleagues_changes_are_merged_or_told_and_never_overwritten_unseen(parties, opened):
    mine, other = opened(), opened()
    for _ in range(2):
        theirs = other.send({"C-1 At least": "110", "C-1 Source": "signed_baseline"})
        assert "colleague" not in theirs.response.text
    mine.send({"T-1 At most": "80"})
    assert (opened()["C-1 At least"], opened()["T-1 At most"]) == ("110", "80")

    told = mine.send({"C-1 At least": "120"})

    assert "It now reads: Every reading of “Work rate” (“work.rate”)" in told.response.text
    assert opened()["C-1 At least"] == "110"
    saved = told.send()
    assert (saved["C-1 At least"], saved["C-1 Source"]) == ("120", "signed_baseline")


def test_typing_survives_a_removed_row_and_a_draft_that_is_gone(parties, opened):
    mine = opened()
    with drafts.changing(parties.customer) as document:
        del document["requirements"][0]

    told = mine.send({"C-1 At least": "120", "T-1 At most": "80"})
    assert "You had typed: 120." in told.response.text
    assert told["T-1 At most"] == "80"

    drafts.put_forward(parties.customer, carry_over=True, after=1)
    again = told.send()
    assert "This is a new one" in again.response.text
    assert again.send()["T-1 At most"] == "80"
    assert draft(parties)["requirements"][0]["at_most"] == "80 degC"


def test_a_row_is_made_reported_only_and_mandatory_again(parties, opened):
    before = draft(parties)["requirements"][1]
    assert "untick Mandatory" in opened().send({"T-1 At most": ""}).response.text

    reported = opened().send({"T-1 Mandatory": None})
    assert draft(parties)["requirements"][1]["notes"] == {"Not judged": "At most 85 °C"}
    assert "Tick Mandatory" in reported.send({"T-1 At most": "85"}).response.text
    lacking = reported.send({"T-1 Mandatory": "on", "T-1 At most": "85"})
    assert "T-1, Source: Choose where" in lacking.response.text
    lacking.send({"T-1 Source": "specification"})

    assert draft(parties)["requirements"][1] == before


def test_an_unclear_cell_is_settled_by_typing_and_an_answer_keeps_other_typing(parties, opened):
    unclear = {"stage": "load", "metric": "gpu.power", "source": "specification"}
    with drafts.changing(parties.customer) as document:
        for name in "AB":
            document["requirements"] += [unclear | {"id": name, "unsettled": {"criterion": "700"}}]
    page = opened()
    row = page.response.context["rows"][-1]
    answer = f"{row.revision} {dict(row.questions[0][1])['Only report it']}"

    shown = page.send({"A Limit": "≤ 700"}, answer=answer)

    assert draft(parties)["requirements"][2] == unclear | {"id": "A", "at_most": "700 W"}
    assert "ready to be signed" in shown.response.text


def test_a_long_table_has_pages_that_fit_one_form(parties, opened, monkeypatch, settings):
    fields = len(opened().values) / 2 + 1
    assert fields * table.ROWS_ON_A_PAGE < settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
    monkeypatch.setattr(table, "ROWS_ON_A_PAGE", 1)

    second = opened().send({"C-1 At least": "110"}, next=parties.url("draft") + "?page=2")
    assert "C-1 At least" not in second.names
    assert second.send({"T-1 At most": "80"})["T-1 At most"] == "80"
    assert opened()["C-1 At least"] == "110"


def test_it_leads_only_to_the_portals_own_pages(parties, opened):
    shown = opened().send(next="//elsewhere.example/")

    assert shown.response.redirect_chain == [(parties.url("draft"), 302)]


def test_the_full_form_takes_a_metric_by_its_name_and_errs_in_its_own_words(parties, opened):
    client, url = opened().response.client, parties.url("edit-draft", "requirements", 1)
    given = {one.name: one.value() for one in client.get(url).context["form"] if one.value()}
    assert given["metric"] == "GPU temperature"

    for slip in ({"at_most": ""}, {"source": ""}, {"statistic": "share"}, {"warn": "at most 99 C"}):
        errors = client.post(url, given | slip).context["form"].errors
        assert errors
        assert not {"`", "_"} & set("".join(one for own in errors.values() for one in own))
    client.post(url, given | {"metric": "memory temperature", "stage": "LOAD"})

    assert (given["stage"], draft(parties)["requirements"][1]["stage"]) == ("Load", ["load"])
    assert draft(parties)["requirements"][1]["metric"] == "gpu.memory_temperature"


def test_an_analysis_is_added_by_its_form(parties, opened):
    url = parties.url("add-to-draft", "analyses")
    typed = {"kind": "cost", "stage": "Load", "currency": "USD", "per_gpu_hour": "2.5"}

    shown = opened().response.client.post(url, typed, follow=True)

    assert draft(parties)["analyses"] == [typed | {"stage": "load"}]
    assert "Analysis: Cost per result" in shown.text
