"""The sentences, charts and report of an audit."""
