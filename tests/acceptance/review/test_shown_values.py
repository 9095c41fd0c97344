import io
import re
import zipfile

import pytest
from pypdf import PdfReader

from tests.acceptance.parties import PLAN, browser_of, rates
from tests.evidence.bench import uuid
from tests.evidence.verdicts.test_silence import BOOT, XID

LOG = BOOT + XID
CARDS = f"index, uuid, pci.bus_id\n0, {uuid(1)}, 00000000:18:00.0\n1, {uuid(2)}, 00000000:2A:00.0\n"


def report_of(parties):
    pdf = parties.download("draft-report")
    return " ".join(
        " ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages
    )


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [
        ("max", ["highest 91 GB/s", "lowest 60 GB/s"]),
        ("min", ["lowest 60 GB/s", "highest 91 GB/s"]),
        ("mean", ["median 75.5 GB/s", "lowest 60 GB/s", "highest 91 GB/s"]),
    ],
)
def test_an_informational_value_shows_its_range(parties, statistic, expected):
    parties.agree(
        f"{PLAN}  - {{id: I-1, stage: load, metric: work.rate, each: gpu, "
        f"statistic: {statistic}, informational: true}}\n"
    )
    parties.run(rates(60, 91))
    assert parties.result.requirements[1].actual == 75.5

    for text in (browser_of(parties.customer).get(parties.url("trial")).text, report_of(parties)):
        places = [text.index(words) for words in expected]
        assert places == sorted(places)


@pytest.fixture
def faulty(parties):
    parties.agree(
        f"{PLAN}  - {{id: K-1, stage: load, metric: kernel.xid, statistic: count, at_most: 0, "
        "source: specification}\n"
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("logs/dmesg (1).txt", LOG)
        archive.writestr("logs/dmesg.txt", LOG)
        archive.writestr("logs/note.txt", "The pump was replaced on Monday.\n")
    parties.run(rates(110, 120) | {"node.zip": packed.getvalue(), "cards.csv": CARDS})
    assert parties.result.verdict == "fail"
    return parties


def test_a_runs_page_says_what_became_of_each_member(faulty):
    page = browser_of(faulty.customer).get(faulty.url("run", "r1")).text

    assert "Xid × 1" in page
    assert "Counted once, as a copy: logs/dmesg (1).txt. logs/note.txt: No reader" in page
    assert [one.warnings for one in faulty.result.requirements] == [(), ()]


def test_a_card_is_found_by_the_event_that_it_had(faulty):
    search = faulty.url("trail") + "?q="

    assert "Raised finding 1" in browser_of(faulty.customer).get(search + uuid(1)).text
    assert "Raised finding 1" not in browser_of(faulty.customer).get(search + uuid(2)).text


def test_no_field_of_a_decision_is_asked_twice(faulty):
    page = browser_of(faulty.customer).get(faulty.url("propose-decision")).text

    names = re.findall(r'name="(nodes_\w*)"', page)
    assert len(names) == len(set(names)) > 1


def test_a_finding_names_the_event_and_the_member_that_holds_it(faulty):
    for text in (
        browser_of(faulty.customer).get(faulty.url("finding", 1)).text,
        report_of(faulty),
    ):
        assert "Xid 79 on card 0" in text
        assert "node.zip/logs/dmesg.txt" in text.replace("\u200b", "").replace(" ", "")
