"""Joins the runs of a stage with a `window` into one test for each node."""
