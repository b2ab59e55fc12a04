"""Results as sentences, charts and reports."""
