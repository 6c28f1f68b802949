"""The `askrelay` script of `askrelay-client`, which is installed even without the `cli` extra."""

import sys
from importlib.metadata import distributions

from askrelay.cli.errors import require

NEEDED = ("dotenv", "rich", "typer")
ANY_FLAGS = {"ignore_unknown_options": True, "allow_extra_args": True}


def main() -> None:
    # Both packages install this script. The one installed last must not hide the server's commands.
    if server := next(iter(distributions(name="askrelay")), None):
        server.entry_points["askrelay"].load()()
        return
    require(*NEEDED)
    from askrelay.cli import program

    app = program.build()
    app.command(hidden=True, add_help_option=False, context_settings=ANY_FLAGS)(up)
    program.run(app)


def up() -> None:
    """Errors advise this command, so say where it is."""
    sys.exit("askrelay: only the client is installed here; `up` comes with the askrelay server")
