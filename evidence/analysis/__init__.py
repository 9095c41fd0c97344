"""What a run's telemetry shows, as plain arithmetic over arrays."""
