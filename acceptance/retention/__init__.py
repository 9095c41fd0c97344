"""Removes trials whose agreed time has run out, and files that nothing names."""
