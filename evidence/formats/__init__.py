"""Recognises a file by its content and reads it."""

from evidence.formats.catalog import FORMATS
from evidence.formats.raw import raw_lines
from evidence.formats.reading import read_file
from evidence.formats.tables.names import names_in

__all__ = ["FORMATS", "names_in", "raw_lines", "read_file"]
