"""Linear item-to-item models, alone or as a term of a network."""
