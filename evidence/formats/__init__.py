"""Recognises a file by its content and reads it."""

from evidence.formats.catalog import FORMATS
from evidence.formats.raw import raw_lines
from evidence.formats.reading import read_file

__all__ = ["FORMATS", "raw_lines", "read_file"]
