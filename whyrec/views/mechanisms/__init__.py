"""Views that both networks share."""
