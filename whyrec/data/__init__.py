"""The Dataset, its vocabulary and its splits."""
