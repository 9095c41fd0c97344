from importlib import import_module

from django.apps import apps

from acceptance.jobs import services as jobs
from acceptance.trials.models import Run, RunNode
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

    def places():
        return sorted(RunNode.objects.values_list("trial", "run", "run__stage", "name", "stem"))

    as_registered = places()
    RunNode.objects.all().delete()
    Run.objects.update(stage="")
    import_module("acceptance.trials.migrations.0019_places_of_earlier_runs").place_runs(apps, None)
    assert places() == as_registered


def test_the_list_of_runs_is_filtered_by_stage_server_and_problem(parties):
    parties.agree(PLAN.replace('"null": {}', "x: {frozen: {a: b}}"))
    parties.run(rates(110, 111), node="GPU-01.example.org")
    parties.run(rates(110, 90), node="gpu-02")
    parties.run(rates(112, 113), node="gpu-02", status="aborted")
    parties.run(rates(114, 115), stage="x")
    parties.run({}, stage="2", nodes="gpu-[01-02]")
    jobs.run("evaluate", parties.id)
    browser = browser_of(parties.customer)

    def listed(**query):
        return list(browser.get(parties.url("runs"), query).context["page"])

    assert listed(node="GPU-01") == ["r1", "r4", "r5"]
    assert listed(node="gpu-01", stage="2") == ["r5"]
    assert listed(problem="failed") == ["r2"]
    assert listed(problem="lacking") == ["r3"]
    assert listed(problem="uncounted") == ["r4"]
    assert listed(problem="any", node="gpu-02") == ["r2", "r3"]
    assert len(listed(problem="nonsense")) == 5
    assert "No run matches" in browser.get(parties.url("runs"), {"node": "gpu-09\0"}).text


def test_the_list_of_runs_names_a_few_files_and_counts_many(agreed):
    agreed.run(rates(110, 111))
    agreed.run({f"note-{number}.txt": f"Note {number}." for number in range(11)})

    page = browser_of(agreed.customer).get(agreed.url("runs")).text

    assert agreed.url("file", "r1", "rates.csv") in page
    assert f'{agreed.url("run", "r2")}#files">11 files' in page
    assert "note-1.txt" not in page
