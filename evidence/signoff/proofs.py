"""Signatures made with a person's own key, which the portal cannot forge."""

import base64
import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from evidence.errors import BrokenProof, EvidenceError

NAMESPACE = "rackproof"
KEY_METHODS = ("passkey", "ssh")
#: `id`, `method` and `public_key`; a passkey also has `credential` and `origin`.
Key = Mapping[str, str]


def key_id(method: str, public_key: str) -> str:
    """For an SSH key, what `ssh-keygen -l` prints."""
    encoded = public_key.split()[-1] + "=="
    raw = base64.b64decode(encoded) if method == "ssh" else base64.urlsafe_b64decode(encoded)
    return "SHA256:" + base64.b64encode(hashlib.sha256(raw).digest()).decode().rstrip("=")


def ssh_key(line: str) -> dict[str, str]:
    public_key = " ".join(line.split()[:2])
    if "PRIVATE KEY" in line:
        raise EvidenceError(
            "That is the private key. Keep it, and give the file that ends in .pub."
        )
    try:
        load_ssh_public_key(public_key.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise EvidenceError("That is no SSH public key, such as “ssh-ed25519 AAAA…”.") from None
    return {"id": key_id("ssh", public_key), "method": "ssh", "public_key": public_key}


def check_proof(statement: str, proof: Mapping[str, Any], key: Key) -> None:
    if key["id"] != key_id(key["method"], key["public_key"]):
        raise BrokenProof("The key is not the one that its fingerprint names.")
    (_check_ssh if key["method"] == "ssh" else _check_passkey)(statement.encode(), proof, key)


def _check_ssh(statement: bytes, proof: Mapping[str, Any], key: Key) -> None:
    if not shutil.which("ssh-keygen"):
        raise EvidenceError("Checking an SSH signature needs ssh-keygen. Install OpenSSH's client.")
    with tempfile.TemporaryDirectory() as folder:
        signers, signature = Path(folder, "signers"), Path(folder, "signature")
        signers.write_text(f"signer {ssh_key(key['public_key'])['public_key']}\n")
        signature.write_text(str(proof["signature"]))
        options = ["-f", str(signers), "-I", "signer", "-n", NAMESPACE, "-s", str(signature)]
        checked = subprocess.run(
            ["ssh-keygen", "-Y", "verify", *options], input=statement, capture_output=True
        )
    if checked.returncode:
        raise BrokenProof("It is not this statement's signature by that SSH key.")


def _check_passkey(statement: bytes, proof: Mapping[str, Any], key: Key) -> None:
    from webauthn import base64url_to_bytes, verify_authentication_response
    from webauthn.helpers.exceptions import WebAuthnException

    try:
        verify_authentication_response(
            credential=dict(proof["assertion"]),
            expected_challenge=hashlib.sha256(statement).digest(),
            expected_rp_id=urlsplit(key["origin"]).hostname or "",
            expected_origin=key["origin"],
            credential_public_key=base64url_to_bytes(key["public_key"]),
            # The challenge is the statement itself, so there is nothing to replay.
            credential_current_sign_count=0,
            require_user_verification=True,
        )
    except (WebAuthnException, ValueError, TypeError, KeyError) as error:
        raise BrokenProof(
            f"It is not this statement's signature by that passkey: {error}"
        ) from None
