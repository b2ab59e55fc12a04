"""Views of LNNSR's modules."""
