"""Checks an archive with no portal, and says what that proves."""

import filecmp
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evidence.archive import layout, zipped
from evidence.archive.audit import Audit, Verification
from evidence.archive.layout import Listed
from evidence.archive.order import note_later_decisions
from evidence.archive.signatures import History, describe, read_history
from evidence.archive.verdicts import KeptFigures, Rederivation
from evidence.errors import BrokenProof, UnreadableArchive
from evidence.formats.decoding import decode
from evidence.signoff.pdf_seal import check_pdf_seal
from evidence.signoff.seal import sealed_by
from evidence.workers import ALONE, Workers


def verify(
    archive: Path,
    *,
    receipts: Sequence[Path] = (),
    keys: Sequence[str] = (),
    workers: Workers = ALONE,
) -> Verification:
    """`archive` is the zip or its unpacked folder. `keys` are fingerprints that you trust.

    Raises UnreadableArchive for a file that is no archive or no receipt.
    """
    held = [_read_receipt(path) for path in receipts]
    with zipped.opened(archive, workers.progress) as (files, faults):
        audit = Audit(files, workers)
        with audit.checking("checksums"):
            for fault in faults:
                audit.fault(fault)
        audit.hash_all()
        return examine(audit, held, keys)


def examine(
    audit: Audit,
    receipts: Sequence[Mapping[str, Any]] = (),
    keys: Sequence[str] = (),
    kept: KeptFigures | None = None,
) -> Verification:
    """Only the portal gives `kept`, for its own check of what it has packed."""
    result, contents, portal_key = audit.result, None, None
    with audit.checking("seal"):
        sealed = audit.document(layout.CONTENTS)
        contents = dict(sealed["document"])
        result.trial, result.title = str(contents["trial"]), str(contents["title"])
        if (contents["type"], contents["version"]) != ("archive_contents", 1):
            sealed_by(sealed)
            raise UnreadableArchive("A later version of Rackproof wrote this archive. Upgrade.")
        portal_key = sealed_by(sealed)
    sealed = None
    if contents is None or result.trial is None:
        return result
    with audit.checking("checksums", "Every file is as the portal sealed it, and none was added."):
        # Taken out, since a large order's list is a third of the memory that a process may have.
        _check_files(audit, contents, contents.pop("files"))
    history = read_history(audit, contents, portal_key)
    with audit.checking("signatures"):
        _check_decision(audit, history, contents, kept)
    for receipt in receipts:
        with audit.checking("receipt"):
            _check_receipt(audit, history, receipt, portal_key)
    for key in keys:
        with audit.checking("key"):
            _check_key(audit, history, contents["decision"], key, portal_key)
    result.intact = not result.problems
    result.anchored &= result.intact
    if not receipts and not keys:
        result.not_proved.insert(
            0,
            "Who made this archive. Without a receipt or a known key, all this shows is that the "
            "archive agrees with itself.",
        )
    result.not_proved += [
        "That the raw files came from the machines that they name.",
        "That nothing was decided after this archive was packed.",
    ]
    return result


def _check_files(audit: Audit, contents: Mapping[str, Any], listed: dict[str, Any]) -> None:
    for name, file in listed.items():
        audit.expect(name, file["sha256"], "the file that was sealed")
    size = audit.path(layout.CONTENTS).stat().st_size
    listed[layout.CONTENTS] = {"sha256": audit.sha256(layout.CONTENTS), "size": size}
    files = (Listed(name, listed[name]["sha256"], listed[name]["size"]) for name in sorted(listed))
    with TemporaryDirectory(prefix="rackproof-") as folder:
        tags = layout.write_tag_files(Path(folder), contents, files)
        added = [name for name in audit.payload() if name not in listed]
        added += (n for n in audit.files if not n.startswith(layout.PAYLOAD) and n not in tags)
        for name in sorted(added):
            audit.fault(f"{name} was added: the seal does not list it.")
        for name, derived in tags.items():
            if name not in audit.files or not filecmp.cmp(audit.files[name], derived, False):
                audit.fault(f"The bag's {name} is not the one that follows from the seal.")


def _check_decision(
    audit: Audit, history: History, contents: Mapping[str, Any], kept: KeptFigures | None
) -> None:
    result, digest = audit.result, contents["decision"]
    decision = history.proposal(digest)
    if decision["kind"] != "decision":
        raise BrokenProof("What the archive calls its decision is something else.")
    result.decision, result.signed = decision["summary"], bool(history.agreement(digest))
    result.parties = sorted(decision["signers"])
    if len(result.parties) == 1:
        result.not_proved.append("That the supplier agreed to anything: only one party signed.")
    note_later_decisions(audit, history, digest)
    again = Rederivation(audit, history, contents, metadata.version("rackproof"), kept)
    again.decision(decision)
    if result.signed:
        _check_report(audit, history, "report.pdf", digest)
        proved, not_proved = describe(history.signatures[digest])
        result.proved += proved
        result.not_proved += not_proved
    else:
        result.not_proved.append("Any decision: this is the evidence for one that is not signed.")
    for root, own in contents["addenda"].items():
        closure = history.proposal(own)
        again.closure(root, closure, digest)
        if history.agreement(own):
            _check_report(audit, history, f"{root}addendum.pdf", own)
            result.notes.append(f"Signed later: {closure['summary']}")
    with audit.checking("evidence"):
        disclosed = {name: audit.sha256(name) for name in audit.payload(layout.RESTRICTED)}
        for name in (name for name, own in disclosed.items() if own not in again.kept_back):
            audit.fault(f"{name} is not a file that the evidence names by its hash.")
        if unseen := len(again.kept_back - set(disclosed.values())):
            result.not_proved.append(f"What {unseen} withheld or unredacted originals hold.")


def _check_report(audit: Audit, history: History, name: str, proposal: str) -> None:
    with audit.checking("report"):
        issued = [e for e in history.events("report.issued") if e["event"]["about"] == proposal]
        if len(issued) != 1:
            raise BrokenProof(f"The audit trail does not show {name} being issued once.")
        data, at = issued[0]["detail"]["data"], datetime.fromisoformat(issued[0]["event"]["at"])
        same = audit.expect(name, data["sha256"], "the PDF that was issued")
        try:
            seal = check_pdf_seal(audit.content(name), data["certificate"], at)
        except BrokenProof as error:
            raise BrokenProof(f"{name}: {error}") from None
        if same:
            audit.result.proved.append(f"{name} bears the seal of “{seal['subject']}”.")
        if seal["timestamp"]:
            audit.result.notes.append(
                f"{name} has a timestamp of {seal['timestamp']:%Y-%m-%d %H:%M} UTC. Whether to "
                "trust its authority is for you and your PDF reader to say."
            )


def _read_receipt(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            sealed: dict[str, Any] = json.loads(decode(file.read(2**20)))
        if sealed["document"]["type"] == "receipt":
            return sealed
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise UnreadableArchive(f"{path}: not a receipt from a Rackproof portal.")


def _check_receipt(
    audit: Audit, history: History, sealed: Mapping[str, Any], portal_key: str | None
) -> None:
    try:
        key, receipt = sealed_by(sealed), sealed["document"]
    except BrokenProof:
        raise BrokenProof("The receipt was altered: its seal does not hold.") from None
    length, whose = receipt["chain"]["length"], f"the receipt of {receipt['name']}"
    own = history.signatures.get(receipt["proposal"], ())
    if receipt["trial"] != audit.result.trial:
        audit.fault(f"This is another trial than {whose} is for.")
    elif key != portal_key:
        audit.fault(f"The archive is sealed with another key than {whose}.")
    elif length > history.length:
        audit.fault(
            f"The audit trail ends at event {history.length}, before event {length} of "
            f"{whose}. It was cut short, or you need a later archive."
        )
    elif history.places.get(receipt["chain"]["head"]) != length:
        audit.fault(f"The history was rewritten: event {length} is not the one in {whose}.")
    elif all(one.digest != receipt["statement"] for one in own):
        audit.fault(f"The signature in {whose} is not in the archive.")
    else:
        audit.result.anchored = True
        audit.result.proved.append(
            f"The history up to event {length} is as in {whose} for “{receipt['summary']}”"
        )
        if later := history.length - length:
            audit.result.not_proved.append(f"The {later} events after {whose}, by that receipt.")


def _check_key(
    audit: Audit, history: History, decision: str, key: str, portal_key: str | None
) -> None:
    signers = [one for one in history.signatures.get(decision, ()) if one.key == key]
    if signers and signers[0].terms["stance"] == "agree":
        audit.result.proved.append(f"Your known key {key} signed the decision, as {signers[0]}.")
    elif key.lower() == portal_key:
        audit.result.proved.append("The portal whose key you know sealed this archive.")
        audit.result.not_proved.append("That the portal's host left its history alone.")
    else:
        raise BrokenProof(f"The key {key} neither signed the decision nor sealed the archive.")
    audit.result.anchored = True
