from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.trials.services import joint
from acceptance.trials.storing import files, runs
from tests.acceptance.parties import AGREE, PLAN, rates, stored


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


def test_healthy_repeats_on_several_nodes_raise_nothing_while_they_run(parties):
    parties.agree(PLAN.replace("reruns: 1", "repeats: 2").replace("[gpu-01]", "[gpu-01, gpu-02]"))

    for node in ("gpu-01", "gpu-01", "gpu-02", "gpu-02"):
        running = parties.description(node=node, status="running", ended=None)
        run, _ = runs.register_run(parties.supplier, running)
        assert findings(parties) == []
        files.add_files(parties.supplier, run, stored(rates(101, 102)))
        ending = {"status": "completed", "ended": clock.iso(parties.time)}
        runs.close_run(parties.supplier, run, ending)
        assert findings(parties) == []

    assert parties.result.verdict == "pass"


def test_what_a_finished_run_lacks_is_a_finding_while_others_are_to_come(parties):
    parties.agree(PLAN.replace("reruns: 1", "repeats: 2"))
    parties.run(rates(101))
    runs.register_run(parties.supplier, parties.description(status="running", ended=None))

    (finding,) = findings(parties)

    assert "r1" in finding.summary
    assert "running" not in finding.summary
