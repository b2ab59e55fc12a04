"""The sentences, charts and report of one pair."""
