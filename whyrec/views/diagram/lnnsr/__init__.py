"""The scenes of LNNSR's diagram."""
