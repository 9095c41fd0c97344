from acceptance.jobs import services as jobs
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, browser_of
from tests.evidence.bench import table

PLAN = """\
title: Evaluation beside training
system: {nodes: gpu-01, gpus_per_node: 8}
stages: {clean: {}, shared: {}}
analyses: [{kind: interference, stage: shared, clean: clean, steps_per_night: 12000}]
requirements:
  - {id: E, stage: shared, each: run, metric: interference.slowdown, at_most: 5 %,
     source: specification}
"""
DECISION = {
    **{"choice": "pool", "concurrency": 2, "suite_version": "3", "prompt_lengths": "900"},
    **{"model_size": "7e9", "sequence": "4096", "batch": "64", "suite_size": "100"},
}


def steps(seconds):
    """A synthetic log."""
    times = [seconds + step % 3 / 100 for step in range(200)]
    return {"steps.csv": table("train.step_time", times, "s", step=list(range(200)))}


def test_the_decision_is_shown_in_words_and_goes_stale_with_another_model(parties):
    parties.agree(PLAN)
    parties.run(steps(2), stage="clean")
    parties.run(steps(2.4), stage="shared")
    jobs.run_due()
    page = browser_of(parties.customer)
    assert "A separate pool" in page.get(parties.url("place-evaluation", "shared")).text
    page.post(parties.url("place-evaluation", "shared"), DECISION)
    joint.answer(parties.supplier, [joint.proposals_of(parties.trial).get().id], AGREE)

    parties.run(steps(2.5), stage="shared", context={"model_size": "13e9"})
    jobs.run_due()

    shown = page.get(parties.url("workload")).text
    assert "Decided: A separate pool, with at most 2 at once, for batch 64, model size 7e9" in shown
    assert "model size went from 7e9 to 13e9" in shown
