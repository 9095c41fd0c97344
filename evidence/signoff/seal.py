"""The portal's seal on a receipt or an archive's list of contents."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import IO, Any, cast

import rfc8785
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from evidence.errors import BrokenProof

_PEM, _DER = serialization.Encoding.PEM, serialization.Encoding.DER
_PUBLIC = serialization.PublicFormat.SubjectPublicKeyInfo
_ECDSA = ec.ECDSA(utils.Prehashed(hashes.SHA256()))


def _digest_of(document: Mapping[str, Any]) -> bytes:
    """Of its RFC 8785 form, which for a large archive's contents is too long to hold."""
    digest = hashlib.sha256()
    rfc8785.dump(document, cast(IO[bytes], SimpleNamespace(write=digest.update)))
    return digest.digest()


def fingerprint(key: ec.EllipticCurvePublicKey) -> str:
    return hashlib.sha256(key.public_bytes(_DER, _PUBLIC)).hexdigest()


@dataclass(frozen=True)
class SealKey:
    private_pem: str
    certificate_pem: str

    @classmethod
    def generate(cls) -> "SealKey":
        key = ec.generate_private_key(ec.SECP256R1())
        words = f"Rackproof portal {fingerprint(key.public_key())[:16]}"
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, words)])
        usage = x509.KeyUsage(True, True, False, False, False, False, False, False, False)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            # It is known by its fingerprint in what the parties sign, so it need not expire.
            .not_valid_before(datetime(2020, 1, 1, tzinfo=UTC))
            .not_valid_after(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))
            .add_extension(usage, critical=True)
            .sign(key, hashes.SHA256())
        )
        private = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return cls(private.decode(), certificate.public_bytes(_PEM).decode())

    @property
    def _key(self) -> ec.EllipticCurvePrivateKey:
        key = serialization.load_pem_private_key(self.private_pem.encode(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return key

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._key.public_key())

    def seal(self, document: Mapping[str, Any]) -> str:
        return (
            json.dumps(self.envelope(document, _digest_of(document)), indent=1, ensure_ascii=False)
            + "\n"
        )

    def envelope(self, document: Mapping[str, Any], digest: bytes) -> dict[str, Any]:
        """`digest` is the SHA-256 of the document's RFC 8785 form."""
        signature = self._key.sign(digest, _ECDSA)
        return {
            "type": "sealed",
            "version": 1,
            "document": document,
            "key": self._key.public_key().public_bytes(_PEM, _PUBLIC).decode(),
            "signature": base64.b64encode(signature).decode(),
        }


def sealed_by(sealed: Mapping[str, Any]) -> str:
    """The fingerprint of the key that sealed `sealed["document"]`."""
    try:
        key = serialization.load_pem_public_key(sealed["key"].encode())
        is_ours = sealed.keys() == {"type", "version", "document", "key", "signature"}
        if not isinstance(key, ec.EllipticCurvePublicKey) or not is_ours:
            raise InvalidSignature
        key.verify(base64.b64decode(sealed["signature"]), _digest_of(sealed["document"]), _ECDSA)
    except (
        InvalidSignature,
        UnsupportedAlgorithm,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
    ):
        raise BrokenProof("The seal does not match what it seals.") from None
    return fingerprint(key)
