"""The one way to take a joint decision: a proposal, and a statement from each party."""
