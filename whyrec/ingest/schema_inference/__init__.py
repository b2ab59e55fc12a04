"""Inference of table roles, column roles and keys."""
