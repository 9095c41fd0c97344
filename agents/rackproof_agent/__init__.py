"""Collects a node's raw evidence for Rackproof. It never judges, and changes no device."""

__version__ = "0.1.0"
