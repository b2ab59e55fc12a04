"""Feature tables and the encoding of their columns."""
