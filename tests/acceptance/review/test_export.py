import io
import zipfile

from pypdf import PdfReader

from acceptance.common import clock
from acceptance.review.archives.export import export_to_folder
from acceptance.review.services import decisions
from acceptance.trials.access import actor_in
from acceptance.trials.services import joint
from evidence import check, read_plan
from tests.acceptance.parties import AGREE, PLAN, rates


def checked(folder):
    baseline = folder / "baseline" if (folder / "baseline").exists() else None
    return check(read_plan(folder / "plan.yaml"), folder / "runs", baseline=baseline)


def test_check_gives_the_portals_verdict_row_for_row(parties, tmp_path):
    parties.propose()
    parties.run(rates(1, 2), id="too early")
    parties.agree()
    botched = parties.run({"run.yaml": "not: a description"}, status="aborted", id="Ünï.1")
    parties.run(rates(101, 50), id="r2")
    with parties.later():
        agreed = [
            joint.void_run(parties.supplier, botched, "No: yes"),
            joint.record_repair(
                parties.supplier, node="gpu-01", at=clock.now(), stages=["load"], what="12.10"
            ),
        ]
    joint.answer(parties.customer, [proposal.id for proposal in agreed], AGREE)
    parties.run({**rates(101.5, 99.25), "after/Заметки.txt": "x"}, id="R2")
    parties.agree(PLAN.replace("One small", "A small"))

    packed = parties.download("export")
    zipfile.ZipFile(io.BytesIO(packed)).extractall(tmp_path)

    assert checked(tmp_path) == parties.result
    assert [run.state for run in parties.result.runs] == [
        *("before_agreement", "voided", "superseded", "valid")
    ]
    assert "DRAFT" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()


def test_a_later_check_is_held_to_the_accepted_results(agreed, tmp_path):
    agreed.run(rates(200, 101))
    later, agreed.customer = decisions.start_follow_up(agreed.customer, agreed.decide(), "Later")
    agreed.id, agreed.supplier = later.id, actor_in(later, agreed.supplier.user)
    agreed.agree(PLAN.replace("100 GB/s", "97 %, relative_to: baseline"))

    agreed.run(rates(190, 101))

    [failed] = agreed.result.requirements[0].failed
    assert (failed.gpu, failed.value) == ("0", 95)
    export_to_folder(agreed.trial, tmp_path)
    assert checked(tmp_path) == agreed.result
