"""A supplier's files, inspected with no plan, and seen only by one organisation."""
