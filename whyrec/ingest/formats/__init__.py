"""Readers that turn files into tables of text cells."""
