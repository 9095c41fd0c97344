"""The exact bytes that are hashed and signed: RFC 8785 JSON."""

import hashlib
from collections.abc import Mapping
from typing import Any

import rfc8785


def canonical_json(document: Mapping[str, Any]) -> str:
    return rfc8785.dumps(document).decode()


def sha256_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def digest(document: Mapping[str, Any]) -> str:
    return sha256_text(canonical_json(document))
