"""Prepares the data folder and the environment that the settings read."""

import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from acceptance.common.errors import Refused

# The wheel holds templates and static files inside the package; a checkout holds them beside it.
_PACKAGE = Path(__file__).resolve().parent
ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent


def data_folder() -> Path:
    return Path(os.environ.get("RACKPROOF_DATA") or "rackproof-data").resolve()


def configure(data: Path | None = None) -> Path:
    """Call before Django starts. Child processes inherit the result."""
    folder = data.resolve() if data else data_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = folder / "secret-key"
    if not os.environ.get("RACKPROOF_SECRET_KEY") and not (key.exists() and key.stat().st_size):
        key.touch(mode=0o600)
        key.write_text(secrets.token_urlsafe(48))
    for name in ("queue", "uploads"):
        (folder / name).mkdir(exist_ok=True)
    os.environ["RACKPROOF_DATA"] = str(folder)
    os.environ["DJANGO_SETTINGS_MODULE"] = "acceptance.settings"
    return folder


def require(*names: str) -> None:
    if unset := [name for name in names if not os.environ.get(name)]:
        raise Refused(f"Set {', '.join(unset)}. docs/operating.md says what each means.")


def number(name: str, default: int, lowest: int, highest: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not (text.isdecimal() and lowest <= int(text) <= highest):
        raise Refused(f"{name} must be a whole number from {lowest} to {highest:,}.")
    return int(text)


def s3_storage(url: str) -> dict[str, Any]:
    from botocore.config import Config

    parts = urlsplit(url)
    bucket, _, prefix = parts.path.strip("/").partition("/")
    if parts.scheme not in ("http", "https") or not bucket or parts.username:
        raise Refused("Write RACKPROOF_S3_URL as https://HOST/BUCKET, with no password in it.")
    patience = {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 2}}
    options = {
        "endpoint_url": f"{parts.scheme}://{parts.netloc}",
        "bucket_name": bucket,
        "location": prefix,
        "client_config": Config(s3={"addressing_style": "path"}, **patience),
        "max_memory_size": 2**20,
    }
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}


def provider_name() -> str:
    name = os.environ.get("RACKPROOF_OIDC_NAME") or "single sign-on"
    return name if os.environ.get("RACKPROOF_OIDC_ISSUER") else ""


def identity_providers() -> dict[str, Any]:
    if not provider_name():
        return {}
    require("RACKPROOF_OIDC_CLIENT_ID", "RACKPROOF_OIDC_SECRET")
    provider = {
        "provider_id": "sso",
        "name": provider_name(),
        "client_id": os.environ["RACKPROOF_OIDC_CLIENT_ID"],
        "secret": os.environ["RACKPROOF_OIDC_SECRET"],
        "settings": {"server_url": os.environ["RACKPROOF_OIDC_ISSUER"], "oauth_pkce_enabled": True},
    }
    return {"openid_connect": {"APPS": [provider]}}
