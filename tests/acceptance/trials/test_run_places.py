from acceptance.jobs import services as jobs
from acceptance.trials.run_places import runs_in, runs_on, stages_with_runs
from acceptance.trials.services import joint
from acceptance.trials.verdicts.snapshot import refilings
from tests.acceptance.parties import AGREE, browser_of, rates

PLAN = """\
title: Names that look like JSON
system: {nodes: [gpu-01, gpu-02, "7"], gpus_per_node: 2}
stages: {load: {}, "2": {}, "null": {}}
requirements:
  - {id: C, stage: load, metric: work.rate, each: gpu, at_least: 100 GB/s, source: specification}
"""


def test_runs_are_found_where_they_are_judged_however_their_nodes_are_spelt(parties):
    parties.agree(PLAN)
    parties.run(rates(110, 111), node="GPU-01.example.org")
    parties.run({}, stage="2", nodes="gpu-[01-02]")
    parties.run({}, stage="2", node="7")
    moved = parties.run({}, stage="null", node="gpu-01")
    jobs.run_due()
    asked = joint.refile_run(parties.supplier, moved, stage="load", nodes=["gpu-02"], why="A slip.")
    joint.answer(parties.customer, [asked.id], AGREE)
    trial = parties.trial
    plan, record = trial.plan.plan, refilings(trial)

    on = {node: [run.id for run in runs_on(trial, plan, [node])] for node in trial.node_names}
    assert on == {"gpu-01": ["r1", "r2"], "gpu-02": ["r2", "r4"], "7": ["r3"]}
    within = {stage: [run.name for run in runs_in(trial, stage, record)] for stage in plan.stages}
    assert within == {"load": ["r1", "r4"], "2": ["r2", "r3"], "null": []}
    assert stages_with_runs(trial, record) == ["2", "load"]


def test_the_list_of_runs_names_a_few_files_and_counts_many(agreed):
    agreed.run(rates(110, 111))
    agreed.run({f"note-{number}.txt": f"Note {number}." for number in range(11)})

    page = browser_of(agreed.customer).get(agreed.url("runs")).text

    assert agreed.url("file", "r1", "rates.csv") in page
    assert f'{agreed.url("run", "r2")}#files">11 files' in page
    assert "note-1.txt" not in page
