"""Pure functions of (state, what was seen, now). Nothing here does I/O or reads a clock."""
