"""What a tool's output says, and whether it meets a plan. No Django, no database.

The names in `__all__` stay stable; everything else in this package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evidence.errors import EvidenceError

if TYPE_CHECKING:
    from evidence.archive.verify import verify
    from evidence.checking import check
    from evidence.formats import read_file
    from evidence.plan import read_plan

__all__ = ["EvidenceError", "check", "read_file", "read_plan", "verify"]

# Loaded on first use, so that `rackproof --help` does not wait for pandas.
_HOMES = {
    "check": "evidence.checking",
    "read_file": "evidence.formats",
    "read_plan": "evidence.plan",
    "verify": "evidence.archive.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evidence' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
