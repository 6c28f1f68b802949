"""How a command fails."""

import sys
from importlib.util import find_spec


class CommandError(Exception):
    """Printed as one line, with exit code 1. The message says what to change."""


def require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        sys.exit("askrelay: this needs the `cli` extra: pip install 'askrelay-client[cli]'")
