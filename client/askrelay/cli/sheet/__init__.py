"""A sheet of asks, in CSV or JSON Lines: read, checked, and written back with verdicts."""
