"""Many devices over time: their history, drift, maintenance and baselines."""
