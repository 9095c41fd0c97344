"""A decision's archive, with the trial's history up to now. `evidence.archive` reads it."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import transaction
from django.http import StreamingHttpResponse
from django.template.loader import render_to_string

from acceptance.audit import services as audit
from acceptance.common import blobs, clock, zones
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.nodes.models import Original
from acceptance.review.models import CLOSING_KINDS, Amendment, Decision, Report
from acceptance.review.reports import report_content
from acceptance.review.reports.certificate_page import ON_SCREEN
from acceptance.review.services.conditions import retest_evidence
from acceptance.signing.keys import portal_key
from acceptance.signing.models import Proposal, Statement
from acceptance.trials.models import Evaluation, Manifest, Trial
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot
from evidence.archive import layout
from evidence.archive.layout import attachment_path
from evidence.archive.zipped import stream_zip
from evidence.documents.tree import dump_tree
from evidence.plan.schema import Plan
from evidence.runs import recording
from evidence.runs.record import Record
from evidence.signoff.certificate import certificate_in

Content = bytes | Blob


def _lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def _stored(sha256: str) -> Blob:
    return Blob(sha256, blobs.size_of(sha256))


@dataclass
class _Packer:
    files: dict[str, Content]
    #: Each run's folder, by the digest of its manifest.
    folders: dict[str, str]

    def history(self, trial: Trial) -> None:
        self.files[layout.EVENTS] = _lines(map(json.dumps, audit.entries(audit.chain_of(trial.id))))
        proposals = Proposal.objects.filter(scope=trial.id).order_by("created_at", "id")
        self.files[layout.PROPOSALS] = _lines(proposals.values_list("document", flat=True))
        self.files[layout.STATEMENTS] = _lines(
            json.dumps({"statement": one.document, "method": one.method, "proof": one.proof})
            for one in Statement.objects.filter(proposal__scope=trial.id)
        )
        for version in trial.plan_versions.select_related("proposal"):
            self.files[layout.plan_path(version.number)] = version.document.encode()
            self.files[layout.plan_path(version.number, "yaml")] = version.source.encode()
            for name, sha256 in version.proposal.content["specification"].items():
                self.files[f"specification/v{version.number}/{name}"] = _stored(sha256)

    def evaluation(self, root: str, evaluation: Evaluation) -> Snapshot:
        snapshot = Snapshot.of(evaluation)
        self.files[root + layout.EVALUATION.format("manifest")] = evaluation.document.encode()
        for name in ("evidence", "record", "outcome"):
            self.files[root + layout.EVALUATION.format(name)] = getattr(evaluation, name).encode()
        stored = Manifest.objects.in_bulk(snapshot.manifests.values())
        self.files[root + layout.MANIFESTS] = _lines(stored[key].document for key in sorted(stored))
        return snapshot

    def whole(self, root: str, evaluation: Evaluation) -> None:
        snapshot = self.evaluation(root, evaluation)
        self.runs(root, evaluation.plan_version.plan, snapshot.runs(), snapshot.record)

    def runs(self, root: str, plan: Plan, runs: Iterable[FrozenRun], record: Record) -> None:
        self.files[f"{root}runs/record.yaml"] = dump_tree(record.as_json()).encode()
        for run in runs:
            name = layout.run_folder(plan, record.filed(run.description), run.folder)
            folder = f"{root}runs/{self.folders.setdefault(run.digest, name)}/"
            self.files[f"{folder}run.yaml"] = dump_tree(run.description.as_json()).encode()
            for path, sha256 in run.readable.items():
                self.files[folder + path] = Blob(sha256, run.files[path]["size"])

    def report(self, name: str, proposal: Proposal) -> None:
        if proposal.is_agreed:
            if (issued := Report.objects.filter(proposal=proposal).first()) is None:
                raise Refused("The signed report is still being prepared. Try again in a moment.")
            self.files[name] = Blob(issued.sha256, issued.size)

    def addendum(self, closure: Amendment) -> str:
        root = f"addenda/condition-{closure.condition}/"
        if closure.evaluation:
            self.evaluation(root, closure.evaluation)
            self.files[root + layout.EVALUATION.format("retest")] = closure.outcome.encode()
            runs, record = retest_evidence(closure.condition, closure.evaluation)
            self.runs(root, closure.condition.plan, runs, record)
        self.report(f"{root}addendum.pdf", closure.proposal)
        return root

    def findings(self, decision: Decision) -> None:
        text = Manifest.objects.get(digest=decision.proposal.terms["inputs"]["findings"]).document
        self.files[layout.FINDINGS] = text.encode()
        for finding in json.loads(text)["findings"]:
            for file in (f for comment in finding["comments"] for f in comment["attachments"]):
                self.files[attachment_path(file)] = Blob(file["sha256"], file["size"])

    def certificate(self, decision: Decision) -> None:
        if certificate := certificate_in(decision.proposal.content):
            for name, sha256 in certificate.files.items():
                self.files[layout.CERTIFICATE + name] = _stored(sha256)

    def packing_lists(self, decision: Decision) -> None:
        if signed := decision.proposal.terms["inputs"].get("serials"):
            text = Manifest.objects.get(digest=signed).document
            self.files[layout.SERIALS] = text.encode()
            for file in json.loads(text)["lists"]:
                self.files[layout.packing_list_path(file)] = Blob(file["sha256"], file["size"])

    def redaction(self) -> None:
        """Gathers what the agents' own files say of their filters."""
        found: dict[str, dict[str, object]] = {}
        for name, content in self.files.items():
            for end, key in ((recording.OPENING, "filter"), (recording.CLOSING, "redacted")):
                if name.endswith(f"/{end}") and isinstance(content, Blob) and content.size < 2**24:
                    try:
                        said = json.loads(blobs.verified_path(content.sha256).read_bytes())[key]
                    except (ValueError, LookupError, TypeError, RecursionError):
                        continue
                    found.setdefault(name.removesuffix(end), {})[key] = said
        self.files["redaction-filters.json"] = json.dumps(found, indent=1).encode()


def kept_back(decision: Decision, party: str) -> dict[str, str]:
    """The hashes of this party's own files that appear by hash only, by their path."""
    found: dict[str, str] = {}
    runs = list(Snapshot.of(decision.evaluation).runs())
    for run in runs:
        own = (path for path in run.withheld if run.files[path]["party"] == party)
        found |= {f"{run.folder}/{path}": run.files[path]["sha256"] for path in own}
    closings = {(run.folder, path) for run in runs for path in run.readable}
    originals = Original.objects.filter(part__run__trial=decision.trial_id, part__run__party=party)
    for one in originals.select_related("part__run"):
        run_folder, folder, closing = one.part.run.folder, one.part.opening.folder, one.part.closing
        named = closing and closing.redacted.get(one.path)
        is_listed = (run_folder, folder + recording.CLOSING) in closings
        if is_listed and named and named.original_sha256 == one.sha256:
            found[f"{run_folder}/unredacted/{folder}{one.path}"] = one.sha256
    return found


def bag(decision: Decision, owner: str | None = None) -> dict[str, Content]:
    """Every file by its path in the bag. With `owner`, that party's restricted files too."""
    packer = _Packer({}, {})
    with transaction.atomic():
        # Under the lock, the trail and the signatures are of one moment.
        trial = locked_trial(decision.trial_id)
        decision = trial.decisions.select_related("proposal").get(id=decision.id)
        packer.history(trial)
        chain = audit.chain_of(trial.id)
        amendments = Amendment.objects.filter(
            condition__decision=decision, proposal__kind__in=CLOSING_KINDS
        )
        live = amendments.filter(proposal__state__in=("open", "agreed"))
        closures = list(live.select_related("proposal", "condition"))
    packer.whole("", decision.evaluation)
    if trial.baseline:
        packer.whole("baseline/", trial.baseline)
    packer.findings(decision)
    packer.certificate(decision)
    packer.packing_lists(decision)
    packer.report("report.pdf", decision.proposal)
    addenda = {packer.addendum(closure): closure.proposal.digest for closure in closures}
    packer.redaction()
    files = packer.files
    for path, sha256 in kept_back(decision, owner).items() if owner else ():
        files[layout.RESTRICTED + path] = _stored(sha256)
    files["index.html"] = _index(decision, packer).encode()
    contents = {
        "type": "archive_contents",
        "version": 1,
        "trial": str(trial.id),
        "title": trial.title,
        "packed": clock.iso(clock.now()),
        "decision": decision.proposal.digest,
        "addenda": addenda,
        "chain": {"length": chain.length, "head": chain.head},
        "folders": packer.folders,
        "files": {name: vars(_described(files[name])) for name in sorted(files)},
    }
    files[layout.CONTENTS] = sealed = portal_key().seal(contents).encode()
    payload = {layout.PAYLOAD + name: files[name] for name in sorted(files)}
    return {**layout.tag_files(contents, sealed), **payload}


def _described(content: Content) -> Blob:
    if isinstance(content, Blob):
        return content
    return Blob(hashlib.sha256(content).hexdigest(), len(content))


@zones.reading_in("UTC")
def _index(decision: Decision, packer: _Packer) -> str:
    folders: dict[str, list[str]] = {}
    for name in sorted(packer.files):
        parts = name.split("/")
        depth = parts.index("runs") + 2 if "runs" in parts[:3] else 1
        folders.setdefault("/".join(parts[: min(depth, len(parts) - 1)]), []).append(name)
    snapshot = Snapshot.of(decision.evaluation)
    places = {name: f"runs/{packer.folders[own]}/" for name, own in snapshot.manifests.items()}
    context = report_content.heading(decision.evaluation, decision)
    context |= {"kind": "Archive", "sheet": replace(context["sheet"], room=ON_SCREEN)}
    return render_to_string(
        "report/index.html", context | {"folders": folders.items(), "places": places}
    )


def stream(decision: Decision, owner: str | None = None) -> Iterator[bytes]:
    files = bag(decision, owner)

    def members() -> Iterator[tuple[str, bytes | Path]]:
        for name, content in files.items():
            source = content if isinstance(content, bytes) else blobs.verified_path(content.sha256)
            yield f"rackproof-{decision.report_id}/{name}", source

    return stream_zip(members(), clock.now())


def as_response(decision: Decision, owner: str | None = None) -> StreamingHttpResponse:
    name = f"archive-{decision.report_id}{'-restricted' if owner else ''}.zip"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(stream(decision, owner), "application/zip", headers=headers)
