"""What a run has learned, and how faithful its explanations are."""
