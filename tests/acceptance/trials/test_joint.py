from datetime import timedelta

import pytest

from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, DECLINE, PLAN, browser_of, rates


def test_a_rerun_replaces_a_failure_only_once_both_confirm_the_fault(agreed):
    agreed.run(rates(101, 50))
    agreed.run(rates(101, 102), replaces="r1", fault="Cooling outage")
    form = agreed.url("propose-about-run", "r1", "fault")
    browser_of(agreed.supplier).post(form, {"why": "Cooling outage"})
    assert agreed.result.verdict == "fail"

    engineer = browser_of(agreed.colleague(agreed.customer, "engineer"))
    engineer.post(agreed.url("answer"), {"proposals": [joint.proposals_of(agreed.trial).get().id]})

    assert agreed.result.verdict == "pass"
    assert [(run.id, run.counted) for run in agreed.result.runs] == [("r1", False), ("r2", True)]


@pytest.mark.parametrize(("stance", "verdict"), [(AGREE, "pass"), (DECLINE, "insufficient")])
def test_a_botched_run_holds_the_verdict_until_it_is_voided(agreed, stance, verdict):
    botched = agreed.run({"stderr.txt": "burn: not found\n"}, exit_code=127)
    agreed.run(rates(101, 102))
    proposal = joint.void_run(agreed.supplier, botched, "A typo.")

    joint.answer(agreed.customer, [proposal.id], stance, "Show the log.")

    assert agreed.result.verdict == verdict


def test_a_void_never_hides_a_broken_bound(agreed):
    run = agreed.run(rates(101, 50), status="aborted")
    # Before the verdict is known the portal lets it be signed; the rules still ignore it.
    proposal = joint.void_run(agreed.supplier, run, "Unwanted.")
    joint.answer(agreed.customer, [proposal.id], AGREE)
    agreed.run(rates(101, 102))

    assert agreed.result.verdict == "fail"
    with pytest.raises(Refused, match="broke a bound"):
        joint.void_run(agreed.supplier, run, "Still unwanted.")


def test_a_repair_needs_its_runs_afresh(agreed):
    agreed.run(rates(101, 50))
    with agreed.later():
        repair = {"node": "gpu-01", "at": clock.now(), "stages": ["load"], "what": "New card."}
        proposal = joint.record_repair(agreed.supplier, **repair)
    joint.answer(agreed.customer, [proposal.id], AGREE)
    assert agreed.result.verdict == "insufficient"

    agreed.run(rates(101, 102))

    assert agreed.result.verdict == "pass"
    with pytest.raises(Refused, match="in the future"):
        joint.record_repair(agreed.supplier, **repair | {"at": clock.now() + timedelta(hours=1)})


def test_a_run_reported_afterwards_is_a_rehearsal_only_by_agreement(agreed):
    run = agreed.run(rates(101, 50), rehearsal=True, reported_afterwards=False)
    assert agreed.result.verdict == "fail"

    proposal = joint.agree_rehearsal(agreed.supplier, run, "We tried the script.")
    joint.answer(agreed.customer, [proposal.id], AGREE)

    assert agreed.result.verdict == "insufficient"


def test_a_format_is_corrected_by_both_parties_on_the_record(agreed):
    agreed.run({**rates(101, 102), "old.csv": rates(101, 50)["rates.csv"]})
    correction = {"format": "attachment", "why": "Another machine's figures."}
    browser_of(agreed.supplier).post(agreed.url("correct-format", "r1", "old.csv"), correction)
    assert agreed.result.verdict == "fail"

    joint.answer(agreed.customer, [joint.proposals_of(agreed.trial).get().id], AGREE)

    assert agreed.result.verdict == "pass"
    assert "format_corrected" in agreed.trial.evaluation.record


def test_a_disruptive_stage_counts_once_its_approval_is_agreed_in_the_pages(parties):
    parties.agree(PLAN.replace("reruns: 1", "disruptive: true"))
    with parties.later():
        url = parties.url("approve", "load")
        jobs.run_due()
        assert url in browser_of(parties.customer).get(parties.url("trial")).text
        assert browser_of(parties.customer).post(url, {"procedure": "Pull."}).status_code == 302
        answer = {"proposals": joint.proposals_of(parties.trial).get().id}
        browser_of(parties.supplier).post(parties.url("answer"), answer)

    parties.run(rates(101, 102))

    assert parties.result.verdict == "pass"
    assert url not in browser_of(parties.customer).get(parties.url("trial")).text


def test_both_parties_see_which_runs_a_repair_takes_out(agreed):
    agreed.run(rates(101, 2))
    repaired_at = clock.iso(agreed.time)
    agreed.run(rates(101, 102))
    jobs.run_due()
    page, url = browser_of(agreed.supplier), agreed.url("repair")
    form = {"node": "gpu-01", "what": "New card", "stages": "load"}
    assert [field.name for field in page.get(url).context["form"] if field.value()] == ["node"]

    too_late = page.post(url, form | {"at": clock.iso(clock.now())})
    form |= {"at": repaired_at, "shown": too_late.context["shown"]}
    corrected = page.post(url, form)

    listed = [(one.run.id, one.has_failed) for one in too_late.context["consequences"].superseded]
    assert listed == [("r1", True), ("r2", False)]
    assert not joint.proposals_of(agreed.trial).exists()
    page.post(url, form | {"shown": corrected.context["shown"]})
    [(proposal, shown)] = browser_of(agreed.customer).get(agreed.url("runs")).context["waiting"]
    assert [one.run.id for one in shown.superseded] == ["r1"]
    joint.answer(agreed.customer, [proposal.id], AGREE)
    assert [run.id for run in agreed.result.runs if not run.counted] == ["r1"]
