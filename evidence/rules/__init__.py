"""From runs to a verdict.

`summarise` reduces one run's files to figures, with no knowledge of other runs. `judge` decides
which runs count and holds their figures against the bounds. Doubt never passes, and a healthy
machine is never failed by bookkeeping.
"""
