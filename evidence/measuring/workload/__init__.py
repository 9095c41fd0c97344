"""A workload's own results, and the figures that a plan's analyses derive from them."""
