"""Collects a node's raw evidence for Rackproof. It never judges, and changes no device."""

__version__ = "0.2.0"
