"""Reads stored runs, each once, and keeps what they hold."""
