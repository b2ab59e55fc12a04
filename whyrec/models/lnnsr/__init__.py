"""LNNSR as a scorer."""
