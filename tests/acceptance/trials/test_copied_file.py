"""One server's file, copied by mistake into another's run. All data is synthetic."""

from acceptance.trials.services import joint
from acceptance.trials.storing import files
from tests.acceptance.parties import AGREE, PLAN, browser_of, rates, stored
from tests.evidence.bench import listing


def take_as_an_attachment(parties, run, path):
    with parties.later():
        proposal = joint.correct_format(
            parties.supplier, run.files.get(path=path), "attachment", "Copied by mistake"
        )
        joint.answer(parties.customer, [proposal.id], AGREE)
    return str(proposal)


def test_the_way_out_is_told_once_and_works_and_hides_no_failure(parties):
    parties.agree(PLAN.replace("[gpu-01]", "[gpu-01, gpu-02]"))
    parties.run(rates(110, 111) | {"cards.txt": listing(1, 2)}, id="a")
    run = parties.run(rates(112, 20) | {"cards.txt": listing(1, 2)}, node="gpu-02", id="b")

    (lack,) = parties.result.requirements[0].missing
    assert "2 cards appear in gpu-01 (cards.txt of run a) and gpu-02 (cards.txt of run b)" in (
        lack.message
    )
    page = browser_of(parties.supplier).get(parties.url("node", "gpu-01")).text
    assert "correct its format to an attachment" in page
    assert "See the runs" in page

    assert "fail" not in take_as_an_attachment(parties, run, "cards.txt")
    with parties.later():
        files.add_files(parties.supplier, run, stored({"own.txt": listing(3, 4)}))

    assert parties.result.nodes == {"gpu-01": "pass", "gpu-02": "fail"}
    assert not parties.result.requirements[0].missing
    assert "this file fails C-1" in take_as_an_attachment(parties, run, "rates.csv")
    assert parties.result.nodes["gpu-02"] == "insufficient"
