"""Published datasets with a known layout."""
