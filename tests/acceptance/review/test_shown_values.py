import io
import zipfile

import pytest
from pypdf import PdfReader

from tests.acceptance.parties import PLAN, browser_of, rates
from tests.evidence.verdicts.test_silence import BOOT, XID


def report_of(parties):
    pdf = browser_of(parties.customer).get(parties.url("draft-report")).getvalue()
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


def test_a_finding_names_the_event_and_the_member_that_holds_it(parties):
    parties.agree(
        f"{PLAN}  - {{id: K-1, stage: load, metric: kernel.xid, statistic: count, at_most: 0, "
        "source: specification}\n"
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("logs/dmesg.txt", BOOT + XID)
    parties.run(rates(110, 120) | {"node.zip": packed.getvalue()})
    assert parties.result.verdict == "fail"

    for text in (
        browser_of(parties.customer).get(parties.url("finding", 1)).text,
        report_of(parties),
    ):
        assert "Xid 79" in text
        assert "node.zip/logs/dmesg.txt" in text.replace("\u200b", "").replace(" ", "")
