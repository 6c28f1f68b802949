"""The `askrelay` program: its commands, and how their failures are reported."""

import atexit
import gc
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

import askrelay
from askrelay.cli import ask_command, commands
from askrelay.cli.errors import CommandError


class Commands(TyperGroup):
    """Typer's help shows `<bool>` after a switch, as if it took a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _bare_switches(self, ctx)
        return super().parse_args(ctx, args)


def build(*more: typer.Typer) -> typer.Typer:
    """The callers' commands, and the `more` that the server adds."""
    app = typer.Typer(
        cls=Commands,
        callback=_options,
        help="Ask people a question once, and get exactly one verdict, on time.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    for group in (ask_command.app, commands.app, *more):
        app.add_typer(group)
    return app


def run(app: typer.Typer, *failures: type[Exception], preview: object = None) -> None:
    """`failures` are reported as a `CommandError` is. `preview` is for `asking.Mode`."""
    # Imports, and calls in flight, make objects by the thousand. Collecting less often, and not
    # at all on the way out, shortens every start and every stop.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # An answer may hold characters that the output's encoding lacks.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    reported: tuple[type[Exception], ...] = (CommandError, *failures)
    try:
        app(obj=preview)
    except reported as error:
        typer.echo(f"askrelay: {error}", err=True)
        sys.exit(1)


def _bare_switches(command: Any, ctx: Any) -> None:
    for param in command.get_params(ctx):
        if isinstance(param, TyperOption) and param.is_flag:
            param.metavar = ""
    for each in getattr(command, "commands", {}).values():
        _bare_switches(each, ctx)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"askrelay {askrelay.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass
