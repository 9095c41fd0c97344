"""Holds a decision's certificate against its outcomes, its plan and its evidence."""

from collections.abc import Sequence

from evidence.archive import layout
from evidence.archive.audit import Audit
from evidence.hosts import name_some
from evidence.measuring.measured import MeasuredRun
from evidence.runs.record import Record
from evidence.signoff import annex
from evidence.signoff.certificate import Certificate, Outcomes, certificate_in


def check_certificate(
    audit: Audit,
    outcomes: Outcomes,
    runs: Sequence[MeasuredRun],
    record: Record,
    *,
    is_same_version: bool,
) -> None:
    result, problems = audit.result, len(audit.result.problems)
    result.servers = outcomes.count
    if (certificate := certificate_in(outcomes.content)) is None:
        return
    result.order_number = certificate.order_number
    result.contract_number = certificate.contract_number
    if certificate.count != outcomes.count:
        audit.fault(
            f"The certificate says {certificate.count}, {certificate.count.with_exceptions} with "
            f"exceptions. The signed outcomes make it {outcomes.count}, "
            f"{outcomes.count.with_exceptions} with exceptions."
        )
    for key, agreed in outcomes.agreed_terms.items():
        # Where the plan has no words, the portal's own are signed with the decision.
        if getattr(certificate, key) != agreed and (agreed or key != "words"):
            audit.fault(f"The certificate departs from the plan in its {key.replace('_', ' ')}.")
    for name, sha256 in certificate.files.items():
        audit.expect(layout.CERTIFICATE + name, sha256, "the file that was signed")
    if not (differing := _differences(audit, certificate, outcomes, runs, record)):
        if len(result.problems) == problems:
            result.proved.append(
                "The certificate's count and annex follow from the signed outcomes and the raw "
                "files."
            )
    elif is_same_version:
        audit.fault(f"The annex does not follow from the raw files for {name_some(differing)}.")
    else:
        result.differs_by_version = True
        result.notes.append(
            f"This version reads the parts of {name_some(differing)} otherwise than the one that "
            "drew up the annex. That is no sign of tampering, but the parties should look at it."
        )


def _differences(
    audit: Audit,
    certificate: Certificate,
    outcomes: Outcomes,
    runs: Sequence[MeasuredRun],
    record: Record,
) -> list[str]:
    """The servers whose rows are not as the raw files give them."""
    content = audit.content(f"{layout.CERTIFICATE}annex.csv") if certificate.annex else None
    signed = list(annex.from_csv(content)) if content else []
    if sorted(row.server for row in signed if row.part == annex.SERVER) != sorted(
        outcomes.accepted
    ):
        audit.fault("The annex does not list exactly the servers that the decision accepts.")
    rows = annex.rows_of(outcomes.annex_notes, outcomes.plan, runs, outcomes.result, record)
    derived = list(annex.from_csv(annex.as_csv(rows)))
    odd = {row.server for row in set(signed) ^ set(derived)}
    return sorted(odd) or (["the number of its cards"] if len(signed) != len(derived) else [])
