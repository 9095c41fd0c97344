"""The archive of a decision: its layout, and the check that needs no portal."""
