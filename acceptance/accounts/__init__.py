"""Organisations, people, invitations and tokens."""
