"""The entry point: every command, and how a set-up failure is reported."""

import atexit
import gc
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from worker.cli import access, callers, demo, operate, run, sandbox
from worker.errors import SetupError


class Commands(TyperGroup):
    """Typer's help shows `<bool>` after a switch, as if it took a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _bare_switches(self, ctx)
        return super().parse_args(ctx, args)


def _bare_switches(command: Any, ctx: Any) -> None:
    for param in command.get_params(ctx):
        if isinstance(param, TyperOption) and param.is_flag:
            param.metavar = ""
    for each in getattr(command, "commands", {}).values():
        _bare_switches(each, ctx)


app = typer.Typer(
    cls=Commands,
    help="Ask people a question once, and get exactly one verdict, on time.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for commands in (run, callers, demo, sandbox, access, operate):
    app.add_typer(commands.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"askrelay {version('askrelay')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Imports, and calls in flight, make objects by the thousand. Collecting less often, and not
    # at all on the way out, shortens every start and every stop.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app()
    except SetupError as error:
        typer.echo(f"askrelay: {error}", err=True)
        sys.exit(1)
