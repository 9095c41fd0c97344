"""Narrows a bad run of the whole cluster down, by running its command on groups of the nodes."""
