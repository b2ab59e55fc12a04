"""Speed and accuracy, measured. See docs/speed.md and docs/results.md."""
