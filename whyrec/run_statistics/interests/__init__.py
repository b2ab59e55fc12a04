"""A labelled partition of the catalogue, computed from the dataset alone."""
