"""What is kept of an evaluation. The limits are lowered, so that a small order is large."""

import json
import random

import pytest
from django.db import IntegrityError, transaction

import evidence
from acceptance.backup.fsck import fsck
from acceptance.common.database import removing
from acceptance.fleet.nodes.shares import result_for
from acceptance.jobs import services as jobs
from acceptance.trials.models import Evaluation, EvaluationIndex, TextPiece, pieces
from acceptance.trials.services import joint
from acceptance.trials.storing import files
from acceptance.trials.verdicts import parts
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.checking import measure
from evidence.judging import listing, reuse
from evidence.judging.judge import judge
from tests.acceptance.parties import AGREE, PLAN, browser_of, rates, stored

NODES = ("gpu-01", "gpu-02", "gpu-03")
FLEET = PLAN.replace("[gpu-01]", '"gpu-[01-03]"').replace("artifacts:", "  hot: {}\nartifacts:") + (
    "  - {id: H-1, title: Like its peers, stage: hot, metric: work.rate, each: gpu,\n"
    "     relative_to: peers, at_least: 90 %, source: specification}\n"
)


@pytest.fixture
def large(parties, monkeypatch):
    monkeypatch.setattr(listing, "MOST_RUNS_IN_FULL", 0)
    monkeypatch.setattr(listing, "SOME_PASSING", 1)
    monkeypatch.setattr(pieces, "LONGEST_WHOLE", 100)
    parties.agree(FLEET)
    for number, node in enumerate(NODES):
        parties.run(rates(101 + number, 111 + number), node=node)
        parties.run(rates(120 + number, 125 + number), node=node, stage="hot")
    return parties


def evaluated(parties):
    jobs.run("evaluate", parties.id)
    return parties.trial.evaluation


def afresh(evaluation):
    plan, snapshot = evaluation.plan_version.plan, Snapshot.of(evaluation)
    runs = [measure(plan, run.to_read(), snapshot.record) for run in snapshot.runs()]
    return judge(plan, runs, snapshot.record)


def test_after_any_changes_the_verdict_is_that_of_judging_afresh(large):
    chance, history = random.Random(1), []

    def agreed(proposal):
        joint.answer(large.customer, [proposal.id], AGREE)

    def run():
        values = (chance.randrange(95, 130) for _ in "ab")
        large.run(rates(*values), node=chance.choice(NODES), stage=chance.choice(["load", "hot"]))

    def file():
        late = {f"late-{len(history)}.csv": rates(chance.randrange(90, 110), 105)["rates.csv"]}
        files.add_files(large.supplier, chance.choice(large.trial.runs.all()), stored(late))

    def repair():
        with large.later():
            done = {"node": chance.choice(NODES), "at": large.time, "stages": ["load"]}
            agreed(joint.record_repair(large.supplier, **done, what="A fan"))

    def void():
        botched = large.run({"notes.txt": "Typo"}, status="aborted")
        evaluated(large)
        with large.later():
            agreed(joint.void_run(large.supplier, botched, "A typo"))

    def plan():
        large.agree(FLEET.replace("90 %", "99 %"))

    changes = [run, run, run, file, file, repair, void]
    chance.shuffle(changes)
    for change in (*changes, plan, run):
        change()
        history.append((evaluation := evaluated(large), afresh(evaluation).canonical()))

    for evaluation, outcome in history:
        assert Evaluation.objects.get(id=evaluation.id).outcome == outcome


def test_one_more_run_has_only_its_own_stage_judged(large, monkeypatch):
    evaluated(large)
    judged, judge_one = [], reuse.judge_requirement
    monkeypatch.setattr(
        reuse, "judge_requirement", lambda *a: judged.append(a[1].id) or judge_one(*a)
    )

    large.run(rates(121, 60), stage="hot")

    assert evaluated(large).verdict == "fail"
    assert judged == ["H-1"]


def test_pages_show_what_the_evaluation_leaves_out_and_its_archive_verifies(large, tmp_path):
    assert [len(one.values) for one in large.result.requirements] == [1, 1]
    assert not any(run.files for run in large.result.runs)
    evaluation, browser = large.trial.evaluation, browser_of(large.customer)

    own, of_peers = result_for(evaluation, "gpu-02").requirements
    assert [(row.value, row.within) for row in own.values] == [(102, True), (112, True)]
    assert [(row.value, row.within) for row in of_peers.values] == [
        (pytest.approx(100 * rate / 123.5), True) for rate in (121, 126)
    ]
    assert [(f.path, f.disposition) for f in parts.run_result(evaluation, "r3").files] == [
        ("rates.csv", "read")
    ]
    assert [(one.file_count, one.lacking) for one in parts.deliveries_of(evaluation)] == [(3, [])]
    assert "102" in browser.get(large.url("node", "gpu-02")).text
    assert "too many to list" in browser.get(large.url("requirement", "C-1")).text
    assert "result" not in vars(evaluation)
    large.decide()
    assert evidence.verify(large.archive(tmp_path / "archive.zip")).problems == []


def test_an_evaluation_without_an_index_is_taken_apart_when_a_page_asks(large):
    before = parts.requirement_result(evaluated(large), "C-1")
    EvaluationIndex.objects.update(version=0, parts={})

    assert parts.requirement_result(large.trial.evaluation, "C-1") == before
    assert parts.deliveries_of(large.trial.evaluation)[0].file_count == 3
    assert EvaluationIndex.objects.get(evaluation=large.trial.evaluation).parts


def test_a_piece_cannot_be_changed_and_a_lost_one_is_reported(large):
    digest = evaluated(large).digest
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        TextPiece.objects.update(content=b"")

    with removing():
        TextPiece.objects.all().delete()

    assert f"The outcome of evaluation {digest} is altered." in fsck().problems


def test_a_long_text_with_one_more_entry_adds_a_piece_or_two(parties):
    chance = random.Random(0)
    entries = [f"é{chance.getrandbits(128):x}" for _ in range(20_000)]
    texts = {"before": entries, "after": [*entries[:9000], "new", *entries[9000:]]}
    texts = {name: json.dumps(own, ensure_ascii=False) for name, own in texts.items()}

    ids = pieces.keep_texts(parties.id, texts.items())

    assert pieces.read_texts(parties.id, ids) == texts
    assert len(ids["before"]) > 10
    assert len({*ids["after"]} - {*ids["before"]}) <= 2
    stored = TextPiece.objects.filter(id__in=ids["before"]).values_list("content", flat=True)
    assert max(len(pieces.zstd.decompress(one)) for one in stored) <= 2**16
