"""Views of differences between runs."""
