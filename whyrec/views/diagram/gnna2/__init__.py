"""The scenes of GNN-A²'s diagram."""
