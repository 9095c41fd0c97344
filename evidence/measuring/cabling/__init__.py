"""`cable.status`: each run keeps its ports, which are then held against the list or each other."""
