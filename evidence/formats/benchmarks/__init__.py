"""Readers of benchmarks output."""

from evidence.formats.reader import Format

FORMATS: tuple[Format, ...] = ()
