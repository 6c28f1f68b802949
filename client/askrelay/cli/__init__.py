"""The callers' commands. They only speak HTTP, and need the `cli` extra."""
