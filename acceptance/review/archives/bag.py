"""The files of a decision's archive, one after another. `evidence.archive` reads them."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from acceptance.audit import services as audit
from acceptance.common import blobs, clock
from acceptance.common.blobs import Blob
from acceptance.common.database import in_batches, one_moment
from acceptance.common.errors import Refused
from acceptance.review.archives import run_folders
from acceptance.review.archives.index_page import index_page
from acceptance.review.archives.restricted import kept_back
from acceptance.review.models import CLOSING_KINDS, Amendment, Decision, Report
from acceptance.review.services.conditions import retest_evidence
from acceptance.signing.keys import portal_key
from acceptance.signing.models import Proposal, Statement
from acceptance.trials.models import Evaluation, Manifest
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot
from evidence.archive import layout
from evidence.archive.layout import Listed, attachment_path
from evidence.archive.listing import Listing
from evidence.documents.tree import dump_tree
from evidence.plan.schema import Plan
from evidence.runs import recording
from evidence.runs.record import Record
from evidence.signoff.certificate import certificate_in

#: A path is that of a large file that was written for this archive.
Content = bytes | Blob | Path
Files = Iterator[tuple[str, Content]]
_FILTERS = ((recording.OPENING, "filter"), (recording.CLOSING, "redacted"))


class Bag:
    """Holds no lock, and no more in memory for a large order than for a small one."""

    def __init__(
        self,
        decision: Decision,
        scratch: Path,
        locate: Callable[[str], Path] = blobs.verified_path,
        after_each_run: Callable[[], None] = lambda: None,
    ) -> None:
        self._scratch, self._locate, self._after_each_run = scratch, locate, after_each_run
        #: Each run's folder, by the digest of its manifest.
        self._folders: dict[str, str] = {}
        self._filters = scratch / "filters"
        self._filters.touch()
        # The trail, the signatures and the reports must be of one moment.
        with one_moment():
            trial = decision.trial_id
            self._decision = Decision.objects.select_related("proposal").get(id=decision.id)
            self._chain = audit.chain_of(trial)
            self._signatures = list(self._signatures_now())
            self._versions = list(self._decision.trial.plan_versions.select_related("proposal"))
            amendments = Amendment.objects.filter(
                condition__decision=decision,
                proposal__kind__in=CLOSING_KINDS,
                proposal__state__in=("open", "agreed"),
            ).select_related("proposal", "condition")
            #: By their folder.
            self.closures = {f"addenda/condition-{one.condition}/": one for one in amendments}
            self._reports = list(self._reports_now())

    def files(self, owner: str | None = None) -> Files:
        """By their path in the bag. With `owner`, that party's restricted files too."""
        with closing(Listing(self._scratch)) as listing:
            for name, content in self._payload(owner, listing):
                if listing.add(_listed(name, content)):
                    yield layout.PAYLOAD + name, content
            yield from listing.seal(self._contents(), portal_key()).items()

    def _payload(self, owner: str | None, listing: Listing) -> Files:
        decision = self._decision
        yield from self._reports
        yield from self._signatures
        yield from self._plans()
        yield from self._findings()
        yield from self._certificate()
        yield from self._packing_lists()
        yield from self._whole("", decision.evaluation)
        if baseline := decision.trial.baseline:
            yield from self._whole(layout.BASELINE, baseline)
        for root, closure in self.closures.items():
            yield from self._retest(root, closure)
        yield layout.EVENTS, self._lines(map(json.dumps, audit.entries(self._chain)))
        yield "redaction-filters.json", self._lines(self._all_filters())
        for path, sha256 in kept_back(decision, owner) if owner else ():
            yield layout.RESTRICTED + path, self._stored(sha256)
        yield "index.html", index_page(decision, listing, self._folders).encode()

    def _contents(self) -> dict[str, Any]:
        decision = self._decision
        return {
            "type": "archive_contents",
            "version": 1,
            "trial": str(decision.trial_id),
            "title": decision.trial.title,
            "packed": clock.iso(clock.now()),
            "decision": decision.proposal.digest,
            "addenda": {root: one.proposal.digest for root, one in self.closures.items()},
            "chain": {"length": self._chain.length, "head": self._chain.head},
            "folders": self._folders,
        }

    def _signatures_now(self) -> Files:
        trial = self._decision.trial_id
        proposals = Proposal.objects.filter(scope=trial).order_by("created_at", "id")
        yield layout.PROPOSALS, self._lines(proposals.values_list("document", flat=True).iterator())
        statements = (
            json.dumps({"statement": one.document, "method": one.method, "proof": one.proof})
            for one in Statement.objects.filter(proposal__scope=trial).iterator()
        )
        yield layout.STATEMENTS, self._lines(statements)

    def _reports_now(self) -> Files:
        addenda = {f"{root}addendum.pdf": one.proposal for root, one in self.closures.items()}
        for name, proposal in {"report.pdf": self._decision.proposal, **addenda}.items():
            if proposal.is_agreed:
                yield name, issued_report(proposal)

    def _plans(self) -> Files:
        for version in self._versions:
            yield layout.plan_path(version.number), version.document.encode()
            yield layout.plan_path(version.number, "yaml"), version.source.encode()
            for name, sha256 in version.proposal.content["specification"].items():
                yield f"specification/v{version.number}/{name}", self._stored(sha256)

    def _findings(self) -> Files:
        signed = self._decision.proposal.terms["inputs"]["findings"]
        text = Manifest.objects.get(digest=signed).document
        yield layout.FINDINGS, text.encode()
        for finding in json.loads(text)["findings"]:
            for file in (f for comment in finding["comments"] for f in comment["attachments"]):
                yield attachment_path(file), Blob(file["sha256"], file["size"])

    def _certificate(self) -> Files:
        if certificate := certificate_in(self._decision.proposal.content):
            for name, sha256 in certificate.files.items():
                yield layout.CERTIFICATE + name, self._stored(sha256)

    def _packing_lists(self) -> Files:
        if signed := self._decision.proposal.terms["inputs"].get("serials"):
            text = Manifest.objects.get(digest=signed).document
            yield layout.SERIALS, text.encode()
            for file in json.loads(text)["lists"]:
                yield layout.packing_list_path(file), Blob(file["sha256"], file["size"])

    def _whole(self, root: str, evaluation: Evaluation) -> Files:
        snapshot = Snapshot.of(evaluation)
        runs = run_folders.runs_by_node(evaluation.trial_id, snapshot)
        yield from self._runs(root, evaluation.plan_version.plan, runs, snapshot.record)
        yield from self._evaluation(root, evaluation)

    def _retest(self, root: str, closure: Amendment) -> Files:
        if closure.evaluation:
            runs, record = retest_evidence(closure.condition, closure.evaluation)
            yield from self._runs(root, closure.condition.plan, runs, record)
            yield from self._evaluation(root, closure.evaluation)
            yield root + layout.EVALUATION.format("retest"), closure.outcome.encode()

    def _evaluation(self, root: str, evaluation: Evaluation) -> Files:
        yield root + layout.EVALUATION.format("manifest"), evaluation.document.encode()
        for name in ("evidence", "record", "outcome"):
            yield root + layout.EVALUATION.format(name), getattr(evaluation, name).encode()
        batches = in_batches(sorted(Snapshot.of(evaluation).manifests.values()), 200)
        stored = (one for own in batches for one in Manifest.objects.filter(digest__in=own))
        yield root + layout.MANIFESTS, self._lines(one.document for one in stored)

    def _runs(self, root: str, plan: Plan, runs: Iterable[FrozenRun], record: Record) -> Files:
        yield f"{root}runs/record.yaml", dump_tree(record.as_json()).encode()
        for run in runs:
            name = layout.run_folder(plan, record.filed(run.description), run.folder)
            folder = f"{root}runs/{self._folders.setdefault(run.digest, name)}/"
            yield from run_folders.files_of(folder, run)
            self._note_filters(folder, run)
            self._after_each_run()

    def _note_filters(self, folder: str, run: FrozenRun) -> None:
        """What the agents' own files say of their filters."""
        found: dict[str, dict[str, object]] = {}
        for path, sha256 in run.readable.items():
            for end, key in _FILTERS:
                if f"/{path}".endswith(f"/{end}") and run.files[path]["size"] < 2**24:
                    try:
                        said = json.loads(self._locate(sha256).read_bytes())[key]
                    except (ValueError, LookupError, TypeError, RecursionError):
                        continue
                    found.setdefault(folder + path.removesuffix(end), {})[key] = said
        with self._filters.open("a") as file:
            file.writelines(f"{json.dumps(k)}: {json.dumps(v)}\n" for k, v in found.items())

    def _all_filters(self) -> Iterator[str]:
        yield "{"
        with self._filters.open() as file:
            yield from (("," if at else " ") + line.rstrip() for at, line in enumerate(file))
        yield "}"

    def _lines(self, texts: Iterable[str]) -> Path:
        path = self._scratch / secrets.token_hex(8)
        with path.open("wb") as file:
            file.writelines(f"{text}\n".encode() for text in texts)
        return path

    def _stored(self, sha256: str) -> Blob:
        return Blob(sha256, self._locate(sha256).stat().st_size)


def issued_report(proposal: Proposal) -> Blob:
    if (issued := Report.objects.filter(proposal=proposal).first()) is None:
        raise Refused("The signed report is still being prepared. Try again in a moment.")
    return Blob(issued.sha256, issued.size)


def _listed(name: str, content: Content) -> Listed:
    if isinstance(content, Blob):
        return Listed(name, content.sha256, content.size)
    if isinstance(content, Path):
        return layout.listed_file(name, content)
    return Listed(name, hashlib.sha256(content).hexdigest(), len(content))
