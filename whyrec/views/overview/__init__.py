"""Views of a whole run."""
