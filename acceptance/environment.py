"""Prepares the data folder and the environment that the settings read."""

import os
import secrets
from pathlib import Path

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
    if "RACKPROOF_SECRET_KEY" not in os.environ and not (key.exists() and key.stat().st_size):
        key.touch(mode=0o600)
        key.write_text(secrets.token_urlsafe(48))
    for name in ("queue", "uploads"):
        (folder / name).mkdir(exist_ok=True)
    os.environ["RACKPROOF_DATA"] = str(folder)
    os.environ["DJANGO_SETTINGS_MODULE"] = "acceptance.settings"
    return folder
