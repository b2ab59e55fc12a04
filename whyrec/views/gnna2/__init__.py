"""Views of GNN-A²'s modules."""
