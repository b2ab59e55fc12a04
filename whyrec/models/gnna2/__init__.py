"""GNN-A² as a scorer."""
