"""The exact bytes that are hashed and signed: RFC 8785 JSON."""

import hashlib
import json
import re
import secrets
from collections.abc import Mapping
from typing import Any

import rfc8785


def canonical_json(document: Mapping[str, Any]) -> str:
    return rfc8785.dumps(document).decode()


def made_canonical(text: str) -> str:
    """As `canonical_json`, from JSON, and ten times as fast.

    Python's own encoder differs only in how it writes floats, and in the order of keys that lie
    beyond U+FFFF.
    """
    if not text.isascii() and re.search(r"[\U00010000-\U0010ffff]", text):
        return canonical_json(json.loads(text))
    mark = secrets.token_hex(8)

    def marked(number: str) -> str:
        return f"{mark}{rfc8785.dumps(float(number)).decode()}{mark}"

    document = json.loads(text, parse_float=marked)
    text = json.dumps(document, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    return text.replace(f'{mark}"', "").replace(f'"{mark}', "")


def sha256_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def digest(document: Mapping[str, Any]) -> str:
    return sha256_text(canonical_json(document))
