"""Extraction of user-item pairs and their targets."""
