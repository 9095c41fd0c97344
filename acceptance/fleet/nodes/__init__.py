"""The list of a trial's nodes, and each node's own page."""
