"""Each module has a `run(lab)` that yields rows of the table."""
