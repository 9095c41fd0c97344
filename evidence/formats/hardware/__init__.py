"""Readers of hardware output."""

from evidence.formats.reader import Format

FORMATS: tuple[Format, ...] = ()
