"""A model from elsewhere, given as a table of user factors and one of item factors."""
