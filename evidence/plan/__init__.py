"""What the parties agree before anything is measured."""

from pathlib import Path

from evidence.documents.model import parse_document, read_document
from evidence.plan.schema import Plan


def parse_plan(text: str) -> Plan:
    """A plan from YAML or JSON. Raises InvalidDocument."""
    return parse_document(Plan, text)


def read_plan(path: Path) -> Plan:
    """A plan from a file. Raises InvalidDocument."""
    return read_document(Plan, path)
