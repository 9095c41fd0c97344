"""Turns what was read into an evaluation, and keeps it so that a page reads only its own rows."""
