"""Background work. A row with a lease is the truth; the broker only wakes workers."""
