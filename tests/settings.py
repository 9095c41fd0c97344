"""The product's settings, with a scratch data folder and quick password hashes."""

import atexit
import shutil
import tempfile
from pathlib import Path

from acceptance.environment import configure

_scratch = Path(tempfile.mkdtemp(prefix="rackproof-tests-"))
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
configure(_scratch)

from acceptance.settings import *  # noqa: E402, F403
from acceptance.settings import DATABASES, MIDDLEWARE  # noqa: E402

MIDDLEWARE = [*MIDDLEWARE, "tests.writes.middleware"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, so that threads lock each other as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": _scratch / "test.sqlite3"}
