"""Collects a node's raw evidence for Rackproof. It never judges."""
