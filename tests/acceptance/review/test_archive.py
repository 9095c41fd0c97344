import hashlib
import json
import shutil
import zipfile
from importlib import metadata

import bagit
import pytest
from django.db import transaction

import evidence
from acceptance.cli import main
from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Outcome
from acceptance.review.services import decisions
from acceptance.signing import keys
from acceptance.signing.models import Receipt
from acceptance.trials.access import actor_in
from acceptance.trials.models import CachedSummary
from acceptance.trials.services import joint, plans
from acceptance.trials.services.comments import comment
from evidence import checking, workers
from evidence.archive import layout, verdicts
from evidence.judging.judge import judge as evidence_judge
from evidence.signoff.seal import SealKey
from tests.acceptance.parties import AGREE, PASSWORD, PLAN, browser_of, rates, stored
from tests.acceptance.ssh import SshKey


@pytest.fixture
def signed(parties, tmp_path):
    """A trial with a voided run, a comment's attachment and a decision signed with keys."""
    parties.keys = [SshKey(tmp_path, actor) for actor in (parties.customer, parties.supplier)]
    specification = {"order.txt": stored({"x": "Two cards"})[0].blob}
    version = parties.propose(PLAN + "signing: {keys: required}\n", specification=specification)
    for key in parties.keys:
        with parties.later():
            plans.sign_plan(key.actor, version, AGREE, by_key=key.on(version.proposal))
    botched = parties.run({"notes.txt": "Typo"}, status="aborted")
    jobs.run_due()
    comment(parties.customer, "finding 1", "A photo", attachments=specification)
    joint.answer(parties.customer, [joint.void_run(parties.supplier, botched, "Typo").id], AGREE)
    parties.run(rates(110, 120))
    decision = parties.propose_decision()
    for key in parties.keys:
        decisions.sign_decision(key.actor, decision, AGREE, by_key=key.on(decision.proposal))
    return parties


def unpacked(archive):
    zipfile.ZipFile(archive).extractall(archive.with_suffix(""))
    (bag,) = archive.with_suffix("").iterdir()
    return bag


def replace(data, pattern, old, new):
    path = sorted(data.glob(pattern))[-1]
    assert old in path.read_bytes(), path
    path.write_bytes(path.read_bytes().replace(old, new))


def swap_a_signature(data):
    path = data / layout.STATEMENTS
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    first, *_, last = (line["proof"] for line in lines if line["method"] == "ssh")
    last["signature"] = first["signature"]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def drop_a_line(path, place):
    lines = path.read_text().splitlines(keepends=True)
    del lines[place]
    path.write_text("".join(lines))


#: Each with words that `verify` must say, even if the portal itself seals the result again.
ALTERATIONS = {
    "a raw byte": (lambda d: replace(d, "runs/*/rates.csv", b"110", b"111"), "rates.csv is not"),
    "a threshold": (lambda d: replace(d, "plans/v1.json", b"100 GB", b"10 GB"), "plans/v1.json"),
    "the plan as typed": (lambda d: replace(d, "plans/v1.yaml", b"100", b"10"), "plans/v1.yaml"),
    "the specification": (lambda d: replace(d, "spec*/*/*", b"Two", b"One"), "order.txt is not"),
    "a verdict": (lambda d: replace(d, "evaluation/outcome.json", b'"pass"', b'"warn"'), "outcome"),
    "an event": (lambda d: replace(d, layout.EVENTS, b"run.registered", b"run.x"), "was altered"),
    "an event's words": (lambda d: replace(d, layout.EVENTS, b"A photo", b"B"), "The details of"),
    "a dropped event": (lambda d: drop_a_line(d / layout.EVENTS, 5), "Event 6 is missing"),
    "a signature": (swap_a_signature, "not this statement's signature"),
    "a signer": (lambda d: replace(d, layout.STATEMENTS, b"seller lead", b"X"), "signature of X"),
    "a dropped signature": (lambda d: drop_a_line(d / layout.STATEMENTS, -1), "signature of event"),
    "the decision": (
        lambda d: replace(d, layout.PROPOSALS, b'"accepted"', b'"rejected"'),
        "proposal",
    ),
    "the record": (lambda d: replace(d, "runs/record.yaml", b"r1", b"r2"), "not the record"),
    "a run's ending": (
        lambda d: replace(d, "runs/*r1/run.yaml", b"aborted", b"failed"),
        "run.yaml",
    ),
    "a finding": (lambda d: replace(d, layout.FINDINGS, b"A photo", b"B"), "findings.json is not"),
    "an attachment": (lambda d: replace(d, "findings/att*/*", b"Two", b"One"), "was attached"),
    "the PDF": (lambda d: replace(d, "report.pdf", b"%PDF-1.7", b"%PDF-1.6"), "seal does not hold"),
    "a dropped run": (lambda d: shutil.rmtree(next(d.glob("runs/*r1"))), "Run r1 was signed, but"),
    "an added file": (lambda d: (next(d.glob("runs/*r2")) / "x").write_text("x"), "in no run"),
}


def mend(bag, key=None):
    """Recomputes the checksums; with a key, the seal too."""
    sealed = bag / "data" / layout.CONTENTS
    contents = json.loads(sealed.read_text())["document"]
    contents["files"] = {
        path.relative_to(bag / "data").as_posix(): {
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "size": path.stat().st_size,
        }
        for path in (bag / "data").rglob("*")
        if path.is_file() and path != sealed
    }
    if key:
        sealed.write_text(key.seal(contents))
    names = sorted([*contents["files"], layout.CONTENTS])
    layout.write_tag_files(bag, contents, (layout.listed_file(n, bag / "data" / n) for n in names))
    bagit.Bag(str(bag)).validate()


def problems(bag, **options):
    result = evidence.verify(bag, **options)
    assert result.intact == (not result.problems)
    return " ".join(problem.message for problem in result.problems)


def test_an_archive_is_a_bag_that_verifies_and_checks(signed, tmp_path, capsys):
    archive = signed.archive(tmp_path / "archive.zip")

    assert main(["verify", str(archive), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["signed"], result["derived_verdict"], result["anchored"]) == (
        True,
        "pass",
        False,
    )
    assert "agrees with itself" in result["not_proved"][0]
    bag = unpacked(archive)
    bagit.Bag(str(bag)).validate()
    assert len(list(bag.glob("data/runs/C-1_20*T*Z_r2/rates.csv"))) == 1
    assert main(["check", str(bag / "data/plans/v1.yaml"), str(bag / "data/runs")]) == 0


def test_every_alteration_is_named_however_it_is_covered_up(signed, tmp_path):
    original = unpacked(signed.archive(tmp_path / "archive.zip"))
    missed = []
    for number, (name, (alter, words)) in enumerate(ALTERATIONS.items()):
        bag = shutil.copytree(original, tmp_path / f"altered-{number}")
        alter(bag / "data")
        for cover_up in ("nothing", "checksums", "the seal"):
            if cover_up != "nothing":
                mend(bag, keys.portal_key() if cover_up == "the seal" else None)
            if words not in (said := problems(bag)):
                missed.append((name, cover_up, said))

    assert missed == []


def test_only_the_portals_key_can_seal_other_files(signed, tmp_path):
    bag = unpacked(signed.archive(tmp_path / "archive.zip"))
    (bag / "data/index.html").write_text("All is well")
    (bag / "data/extra.txt").write_text("x")

    mend(bag)
    assert "index.html is not the file that was sealed" in problems(bag)
    assert "extra.txt was added" in problems(bag)
    mend(bag, SealKey.generate())
    assert "sealed with another key than the parties signed under" in problems(bag)


def test_a_receipt_or_a_known_key_anchors_it(signed, tmp_path, capsys):
    archive, receipt = signed.archive(tmp_path / "archive.zip"), tmp_path / "receipt.json"
    statement = signed.trial.decisions.get().proposal.statements.first()
    receipt.write_bytes(
        browser_of(signed.customer).get(signed.url("receipt", statement.id)).content
    )
    stranger = SshKey(tmp_path, signed.customer)

    assert evidence.verify(archive, receipts=[receipt]).anchored
    assert main(["verify", str(archive), "--key", str(signed.keys[0].public)]) == 0
    assert main(["verify", str(archive), "--key", str(stranger.public)]) == 1
    receipt.write_text(receipt.read_text().replace("customer", "supplier"))
    assert "The receipt was altered" in problems(archive, receipts=[receipt])


def test_a_password_signature_cannot_claim_a_known_key(agreed, tmp_path):
    agreed.run(rates(110, 120))
    agreed.decide()
    bag, known = (
        unpacked(agreed.archive(tmp_path / "archive.zip")),
        SshKey(tmp_path, agreed.customer).key["id"],
    )
    replace(bag / "data", layout.STATEMENTS, b'"witness": "portal"', f'"key": "{known}"'.encode())
    mend(bag, keys.portal_key())

    assert "neither signed the decision" in problems(bag, keys=[known])


def test_a_history_rewritten_in_the_database_is_caught_by_a_receipt(agreed, tmp_path):
    receipt = tmp_path / "receipt.json"
    with transaction.atomic():
        agreed.run(rates(110, 20))
        agreed.decide("rejected")
        receipt.write_text(Receipt.objects.latest("statement__at").sealed)
        transaction.set_rollback(True)
    for _ in range(3):
        agreed.run(rates(110, 120))
    agreed.decide("accepted")
    archive = agreed.archive(tmp_path / "archive.zip")

    assert problems(archive) == ""
    assert "The history was rewritten" in problems(archive, receipts=[receipt])


def test_a_later_version_that_reads_differently_is_not_tampering(
    signed, tmp_path, monkeypatch, capsys
):
    archive = signed.archive(tmp_path / "archive.zip")
    monkeypatch.setattr(
        verdicts, "judge", lambda plan, runs, *rest, **more: evidence_judge(plan, [], *rest)
    )
    assert "does not follow from the raw files" in problems(archive)

    monkeypatch.setattr(metadata, "version", lambda _: "99.0")
    result = evidence.verify(archive)

    assert (result.intact, result.differs_by_version) == (True, True)
    assert (result.verdict, result.derived_verdict) == ("pass", "insufficient")
    assert main(["verify", str(archive)]) == 3
    assert f"a worse verdict on {result.worse[0]}" in capsys.readouterr().out.splitlines()[0]


@pytest.mark.parametrize("content", [b"", b"Not a zip", b"PK\x05\x06" + bytes(18)])
def test_what_is_no_archive_is_unreadable(tmp_path, content, capsys):
    (tmp_path / "x.zip").write_bytes(content)

    assert main(["verify", str(tmp_path / "x.zip")]) == 2
    assert "x.zip: not " in capsys.readouterr().err


def test_a_member_that_leads_out_of_the_zip_is_only_reported(signed, tmp_path):
    archive = signed.archive(tmp_path / "archive.zip")
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr(f"../..{tmp_path}/escaped", "x")

    assert "escaped was added" in problems(archive)
    assert not (tmp_path / "escaped").exists()


def test_signing_opens_only_once_the_evidence_is_packed_and_whole(agreed, tmp_path):
    run = agreed.run(rates(110, 120))
    jobs.run_due()
    stored_file = blobs.path_of(run.files.get().sha256)
    stored_file.write_text("Rotten")
    decision = agreed.propose_decision()

    with pytest.raises(Refused, match="packed and checked"):
        decisions.sign_decision(agreed.customer, decision, AGREE, password=PASSWORD)
    assert "missing or altered" in browser_of(agreed.customer).get(agreed.url("decision", 1)).text

    stored(rates(110, 120))
    jobs.enqueue("check_packing", agreed.id)
    result = evidence.verify(agreed.archive(tmp_path / "evidence.zip"))
    assert (result.intact, result.signed) == (True, False)
    decisions.sign_decision(agreed.customer, decision, AGREE, password=PASSWORD)


def test_signing_opens_without_parsing_and_verify_parses_all_the_same(
    agreed, tmp_path, monkeypatch
):
    for rate in (120, 121):
        agreed.run({**rates(110, rate), "notes.txt": "The same"})
    jobs.run_due()
    hashed, parsed, verified_path, admit = [], [], blobs.verified_path, checking.admit
    monkeypatch.setattr(
        blobs, "verified_path", lambda one: hashed.append(one) or verified_path(one)
    )
    monkeypatch.setattr(checking, "admit", lambda *given: parsed.append(given) or admit(*given))
    decision = decisions.propose_decision(
        agreed.customer, agreed.trial.evaluation_id, decisions.Terms(Outcome.ACCEPTED)
    )
    hashed.clear()

    jobs.run_due()

    assert (hasattr(decision.proposal, "packing"), parsed) == (True, [])
    assert len(hashed) == len(set(hashed)) == 4  # two tables, the notes and the annex
    assert evidence.verify(agreed.archive(tmp_path / "archive.zip")).intact
    assert len(parsed) == 2


def test_signing_stays_closed_if_the_kept_figures_give_another_verdict(agreed):
    with transaction.atomic():
        agreed.run(rates(110, 20))
        jobs.run_due()
        failing = CachedSummary.objects.get().judged
        transaction.set_rollback(True)
    agreed.run(rates(110, 120))
    jobs.run_due()
    CachedSummary.objects.update(judged=failing)

    decision = agreed.propose_decision()

    assert not hasattr(decision.proposal, "packing")
    assert "was signed as pass, and is derived as fail" in jobs.trouble_with(agreed.id)


def test_a_restricted_log_appears_by_hash_unless_its_owner_exports_it(parties, tmp_path):
    restricted = "  - {id: log, stage: load, owner: supplier, files: job.log, restricted: true}\n"
    parties.agree(PLAN.replace("requirements:", f"{restricted}requirements:"))
    run = parties.run({"job.log": "A trade secret", **rates(110, 120)})
    assert parties.result.requirements[0].reasons == ("withheld",)

    proposal = joint.agree_signal(
        parties.supplier, run.files.get(path="job.log"), "rates.csv", "By awk"
    )
    joint.answer(parties.customer, [proposal.id], AGREE)
    parties.decide()

    for owner, copies in ((None, 0), ("customer", 0), ("supplier", 1)):
        bag = unpacked(parties.archive(tmp_path / f"{owner}.zip", owner))
        assert problems(bag) == ""
        assert (
            sum(b"trade secret" in p.read_bytes() for p in bag.rglob("*") if p.is_file()) == copies
        )


def test_a_later_check_carries_its_baseline(signed, tmp_path):
    later, signed.customer = decisions.start_follow_up(
        signed.customer, signed.trial.decisions.get(), "Later"
    )
    signed.id = later.id
    signed.supplier = actor_in(signed.trial, signed.supplier.user)
    signed.agree(PLAN.replace("at_least: 100 GB/s", "relative_to: baseline, at_least: 95 %"))
    signed.run(rates(109, 118))
    signed.decide()

    bag = unpacked(signed.archive(tmp_path / "archive.zip"))

    assert evidence.verify(bag).derived_verdict == "pass"
    replace(bag / "data", "baseline/runs/*/rates.csv", b"110", b"11")
    assert "is not the file of run r2 that was signed" in problems(bag)


def test_verifying_side_by_side_finds_the_same(signed, tmp_path, monkeypatch):
    bag = unpacked(signed.archive(tmp_path / "archive.zip"))
    replace(bag / "data", "runs/*/rates.csv", b"110", b"10")
    alone = evidence.verify(bag)
    monkeypatch.setattr(workers, "_WORK_OF_A_PROCESS", 1)
    monkeypatch.setattr(workers, "_LARGEST_BATCH", 1)

    assert "verdict" in {problem.check for problem in alone.problems}
    assert evidence.verify(bag, workers=workers.Workers(2)) == alone
