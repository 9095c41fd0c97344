"""Backups, restoring and upgrading them, and checking what is stored."""
