"""The entry point: every command, and how a set-up failure is reported."""

import sys

import typer

from worker.cli import access, callers, demo, operate, sandbox, serve
from worker.errors import SetupError

app = typer.Typer(
    help="Ask people a question once, and get exactly one verdict, on time.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for commands in (serve, callers, demo, sandbox, access, operate):
    app.add_typer(commands.app)


def main() -> None:
    try:
        app()
    except SetupError as error:
        typer.echo(f"askrelay: {error}", err=True)
        sys.exit(1)
