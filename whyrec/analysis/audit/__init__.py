"""Exposure and accuracy over all of a run's top-k lists."""
