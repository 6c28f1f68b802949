"""The `demo` command."""

import shlex
import shutil
import signal
import sys

import typer

app = typer.Typer()


@app.command(rich_help_panel="Try it")
def demo() -> None:
    """Watch a simulated crowd, team and owner decide five asks.

    It uses a temporary database and none of your settings.
    """
    from worker.sandbox.demo.run import run_demo

    # SIGTERM unwinds as Ctrl-C does, so that the demo's relay is not left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    on_path = shutil.which("askrelay") == sys.argv[0]
    run_demo(command="askrelay" if on_path else shlex.quote(sys.argv[0]))
