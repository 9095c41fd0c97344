"""Keeping data for years: upgrades, backups, checks and retention."""
