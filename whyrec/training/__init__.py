"""The training loop, sweeps, and training in a process of its own."""
