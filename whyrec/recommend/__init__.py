"""Top-k lists for one user or for many, and the top users of an item."""
