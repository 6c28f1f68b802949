"""Events, and their delivery to receivers."""
