"""The PAdES seal on a report. It is invisible, as PDF/A needs, and permits further signatures."""

import io
import logging
from datetime import datetime
from typing import Any

from pyhanko.keys import load_certs_from_pemder_data, load_private_key_from_pemder_data
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.pdf_utils.reader import PdfFileReader
from pyhanko.sign import fields, signers, timestamps, validation
from pyhanko_certvalidator import ValidationContext
from pyhanko_certvalidator.registry import SimpleCertificateStore

from evidence.errors import BrokenProof, EvidenceError
from evidence.signoff.seal import SealKey

_FIELD = "RackproofSeal"


def own_signer(key: SealKey) -> signers.SimpleSigner:
    (certificate,) = load_certs_from_pemder_data(key.certificate_pem.encode())
    private = load_private_key_from_pemder_data(key.private_pem.encode(), None)
    return signers.SimpleSigner(certificate, private, SimpleCertificateStore())


def signer_from(pkcs12: str, password: str) -> signers.SimpleSigner:
    signer: signers.SimpleSigner | None = signers.SimpleSigner.load_pkcs12(
        pkcs12, passphrase=password.encode() or None
    )
    if signer is None:
        raise EvidenceError(f"{pkcs12} is no PKCS #12 file, or its password is another.")
    return signer


def seal_pdf(
    pdf: bytes, signer: signers.SimpleSigner, timestamp_url: str = ""
) -> tuple[bytes, str]:
    """The sealed PDF, and the SHA-256 of the certificate that sealed it."""
    settings = signers.PdfSignatureMetadata(
        field_name=_FIELD, md_algorithm="sha256", subfilter=fields.SigSeedSubFilter.PADES
    )
    authority = timestamps.HTTPTimeStamper(timestamp_url, timeout=30) if timestamp_url else None
    writer = IncrementalPdfFileWriter(io.BytesIO(pdf))
    sealed = signers.sign_pdf(writer, settings, signer, timestamper=authority)
    assert signer.signing_cert
    return sealed.getvalue(), signer.signing_cert.sha256.hex()


def check_pdf_seal(pdf: bytes, certificate: str, issued: datetime) -> dict[str, Any]:
    """Holds the seal to the certificate that the trail names, as of the report's issue.

    Returns the certificate's subject, and the timestamp if there is one.
    """
    logging.getLogger("pyhanko").setLevel(logging.CRITICAL)  # it logs what it also returns
    try:
        reader = PdfFileReader(io.BytesIO(pdf))
        seal = reader.embedded_signatures[0]
        authorities = [
            one.chosen
            for attribute in seal.signer_info["unsigned_attrs"] or ()
            if attribute["type"].native == "signature_time_stamp_token"
            for one in attribute["values"][0]["content"]["certificates"]
        ]
        status = validation.validate_pdf_signature(
            seal,
            ValidationContext(trust_roots=[seal.signer_cert], moment=issued),
            ValidationContext(trust_roots=authorities, moment=issued) if authorities else None,
        )
    except Exception as error:  # a damaged PDF can fail anywhere in the parser
        raise BrokenProof(f"Its seal cannot be read: {error or type(error).__name__}") from None
    if not seal.signer_cert.not_valid_before <= issued <= seal.signer_cert.not_valid_after:
        raise BrokenProof("Its certificate was not valid when it was issued.")
    # pdfsig exits with 0 for an altered file; this is the answer that counts.
    if not status.bottom_line:
        raise BrokenProof("Its seal does not hold: it was changed after it was sealed.")
    if seal.signer_cert.sha256.hex() != certificate:
        raise BrokenProof("It was sealed with another certificate than the audit trail names.")
    stamped = status.timestamp_validity
    return {
        "subject": seal.signer_cert.subject.human_friendly,
        "timestamp": stamped and stamped.timestamp,
    }
