"""Many devices, and each over time. Nothing here changes a verdict."""
