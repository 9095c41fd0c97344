from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, PLAN, rates


def findings(parties):
    jobs.run_due()
    return list(parties.trial.findings.all())


def repair(parties, node="gpu-01"):
    with parties.later():
        proposal = joint.record_repair(
            parties.supplier, node=node, at=clock.now(), stages=["load"], what="New card."
        )
    joint.answer(parties.customer, [proposal.id], AGREE)


def test_a_stage_that_is_still_to_be_run_is_no_finding(agreed):
    assert findings(agreed) == []

    agreed.run(rates(101))

    assert [finding.kind for finding in findings(agreed)] == ["gap"]


def test_many_nodes_failing_one_requirement_make_one_finding(parties):
    parties.agree(PLAN.replace("[gpu-01]", "[gpu-01, gpu-02]"))
    for node in ("gpu-01", "gpu-02"):
        parties.run(rates(101, 99), node=node)

    [finding] = findings(parties)

    assert "gpu-01" in finding.summary
    assert "gpu-02" in finding.summary


def test_a_failure_stays_open_after_a_repair_until_the_retest_passes(agreed):
    agreed.run(rates(101, 99))
    findings(agreed)
    repair(agreed)
    assert findings(agreed)[0].resolved_at is None

    agreed.run(rates(101, 102))

    assert "Passed" in findings(agreed)[0].resolution
    assert "99 GB/s" in findings(agreed)[0].summary
