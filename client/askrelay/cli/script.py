"""The `askrelay` script of `askrelay-client`, which is installed even without the `cli` extra."""

import sys
from importlib.metadata import distributions
from importlib.util import find_spec

NEEDED = ("dotenv", "mcp", "rich", "typer")


def main() -> None:
    # Both packages install this script. The one installed last must not hide the server's commands.
    if server := next(iter(distributions(name="askrelay")), None):
        server.entry_points["askrelay"].load()()
        return
    if not all(map(find_spec, NEEDED)):
        sys.exit("askrelay: this needs the `cli` extra: pip install 'askrelay-client[cli]'")
    from askrelay.cli import program

    program.run(program.build())
