import io
import shutil
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from asn1crypto import tsp
from pyhanko.keys import load_cert_from_pemder, load_private_key_from_pemder
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign import signers, timestamps
from pypdf import PdfReader, PdfWriter

import evidence
from acceptance.common import blobs
from acceptance.jobs import services as jobs
from acceptance.review.models import Report
from acceptance.signing.keys import portal_key
from evidence.errors import BrokenProof
from evidence.signoff import pdf_seal
from evidence.signoff.seal import SealKey
from tests.acceptance.parties import Parties, rates


def issued(parties):
    parties.run(rates(110, 120))
    parties.decide()
    jobs.run_due()
    return blobs.path_of(Report.objects.get().sha256)


def certificate(folder, name, *extensions):
    """Issued by a CA of its own, for two days."""
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=CA -keyout ca.key -out ca.pem",
        f"req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -CA ca.pem -CAkey ca.key "
        f"-keyout {name}.key -out {name}.pem " + " ".join(f"-addext {one}" for one in extensions),
        f"pkcs12 -export -in {name}.pem -inkey {name}.key -out {name}.p12 -passout pass:secret",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.pem"


@pytest.fixture
def authority(tmp_path):
    """The address of an RFC 3161 server."""
    pem = certificate(tmp_path, "TSA", "extendedKeyUsage=critical,timeStamping")
    key = load_private_key_from_pemder(pem.with_suffix(".key"), None)
    stamper = timestamps.DummyTimeStamper(load_cert_from_pemder(pem), key)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = tsp.TimeStampReq.load(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Type", "application/timestamp-reply")
            self.end_headers()
            self.wfile.write(stamper.request_tsa_response(asked).dump())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def report(db):
    parties = Parties("Приёмка 验收 検収 검수")
    parties.agree()
    return issued(parties)


def test_pdfsig_accepts_the_seal_and_every_script_prints(report):
    said = subprocess.run(["pdfsig", "-nocert", report], capture_output=True, text=True).stdout

    assert "Signature is Valid" in said
    assert "Total document signed" in said
    assert "Приёмка 验收 検収 검수" in PdfReader(report).pages[0].extract_text()


@pytest.mark.skipif(not shutil.which("verapdf"), reason="veraPDF is not installed; CI installs it")
def test_verapdf_accepts_the_sealed_report(report, tmp_path):
    command = [
        "verapdf",
        "--format",
        "text",
        "-v",
        "-f",
        "3b",
        shutil.copy(report, tmp_path / "r.pdf"),
    ]

    assert subprocess.run(command, capture_output=True, text=True).stdout.startswith("PASS")


def test_a_party_can_countersign_its_copy(report):
    seal = pdf_seal.own_signer(portal_key()).signing_cert.sha256.hex()
    writer = IncrementalPdfFileWriter(io.BytesIO(report.read_bytes()))
    own = pdf_seal.own_signer(SealKey.generate())

    copy = signers.sign_pdf(writer, signers.PdfSignatureMetadata("Customer"), own).getvalue()

    assert "Rackproof portal" in pdf_seal.check_pdf_seal(copy, seal, datetime.now(UTC))["subject"]


def test_an_organisations_certificate_and_a_timestamp(agreed, settings, authority, tmp_path):
    pem = certificate(tmp_path, "Acme", "keyUsage=digitalSignature,nonRepudiation")
    settings.SEAL_PKCS12, settings.SEAL_PASSWORD = str(pem.with_suffix(".p12")), "secret"
    settings.TIMESTAMP_URL = authority

    issued(agreed)
    result = evidence.verify(agreed.archive(tmp_path / "archive.zip"))

    assert result.problems == []
    assert "Acme" in " ".join(result.proved)
    assert "has a timestamp" in " ".join(result.notes)


def test_a_seal_is_judged_as_of_its_issue(tmp_path):
    pem = certificate(tmp_path, "Acme", "keyUsage=digitalSignature,nonRepudiation")
    writer = PdfWriter()
    writer.add_blank_page(100, 100)
    writer.write(plain := io.BytesIO())
    signer = pdf_seal.signer_from(str(pem.with_suffix(".p12")), "secret")
    sealed, digest = pdf_seal.seal_pdf(plain.getvalue(), signer)

    assert pdf_seal.check_pdf_seal(sealed, digest, datetime.now(UTC) + timedelta(days=1))
    with pytest.raises(BrokenProof, match="not valid when"):
        pdf_seal.check_pdf_seal(sealed, digest, datetime.now(UTC) + timedelta(days=3))
