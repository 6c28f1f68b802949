"""How a command fails."""


class CommandError(Exception):
    """Printed as one line, with exit code 1. The message says what to change."""
