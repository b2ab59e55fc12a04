"""A scoring function from elsewhere as a scorer."""
