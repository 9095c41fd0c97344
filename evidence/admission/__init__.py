"""The one place where evidence earns trust. It sees one run, and no requirement.

1. Every file and row is admitted, or set aside with a reason that people can see.
2. Each observation is tied to its node, card and time here, and nowhere else.
3. The files outrank `run.yaml`. An output of another node or time supplies nothing.
4. What could not be read, and what a tool says against itself, becomes a `Doubt`.
"""
