"""The Recommender contract, the two networks' adapters, the controls, and their accuracy."""
