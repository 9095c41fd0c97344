"""Pure functions from measured runs to an evaluation: which runs count, and what they prove.

`requirement.verdict_of` is the only function that can say "pass".
"""
