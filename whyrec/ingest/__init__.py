"""Converts files and DataFrames to a Dataset."""
