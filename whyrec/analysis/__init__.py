"""Computations on a whole run."""
