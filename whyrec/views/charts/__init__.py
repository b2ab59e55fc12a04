"""The style, chart forms and report layout that all views share."""
