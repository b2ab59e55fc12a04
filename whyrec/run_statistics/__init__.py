"""Statistics that a RunContext computes once and shares among all queries."""
