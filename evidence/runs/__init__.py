"""Runs as they lie in a folder: their descriptions, their files and the parties' record."""
