"""Runs and dataset snapshots on disk."""
