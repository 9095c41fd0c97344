"""Pages that follow from a verdict."""
