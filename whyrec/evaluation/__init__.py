"""Metrics, top-k selection, cohorts and significance tests, each written once."""
