"""Trials: plan versions, runs, raw files and evaluations."""
