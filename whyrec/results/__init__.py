"""The documented result classes, which delegate to computations and views."""
