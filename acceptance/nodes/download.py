"""The agent as one file, the same bytes each time that it is built from the same sources."""

import hashlib
import io
import zipfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from django.conf import settings

NAME = "rackproof-agent.pyz"


@cache
def zipapp() -> bytes:
    package = Path(settings.ASSETS, "agents", "rackproof_agent")
    nvml = find_spec("pynvml")
    assert nvml
    assert nvml.origin
    members = {
        "__main__.py": package / "__main__.py",
        # It carries NVIDIA's licence in its first lines.
        "pynvml.py": Path(nvml.origin),
        **{str(path.relative_to(package.parent)): path for path in sorted(package.rglob("*.py"))},
    }
    content = io.BytesIO()
    content.write(b"#!/usr/bin/env python3\n")
    # Not compressed, because zlib's output differs between its versions.
    with zipfile.ZipFile(content, "w") as archive:
        for name, path in members.items():
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    return content.getvalue()


def checksum() -> str:
    return hashlib.sha256(zipapp()).hexdigest()
