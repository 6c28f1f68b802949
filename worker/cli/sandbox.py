"""Trying it out: `demo`, `sandbox` for the service, and `listen` for a receiver."""

import json
import math
import re
import shlex
import shutil
import signal
import sys
from typing import Annotated, Literal

import typer

from worker.cli.access import AsJson
from worker.cli.run import Sandbox
from worker.errors import SetupError

app = typer.Typer()

SECRET = re.compile(r"whsec_([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2,3}=*)?")

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a number")
    return value


@app.command(rich_help_panel="Try it")
def demo() -> None:
    """Watch a simulated crowd, team and owner decide five asks. It uses none of your settings."""
    from worker.sandbox.demo.story import run_demo

    # SIGTERM unwinds as Ctrl-C does, so that the demo's relay is not left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    on_path = shutil.which("askrelay") == sys.argv[0]
    run_demo(command="askrelay" if on_path else shlex.quote(sys.argv[0]))


@app.command(rich_help_panel="Try it")
def sandbox(
    host: Host = "127.0.0.1",
    port: Port = 8751,
    crowd: Annotated[bool, typer.Option(help="Without it, only you answer, on the page.")] = True,
    seed: Annotated[int, typer.Option(help="The same seed and prompt get the same answers.")] = 0,
    pace: Annotated[
        float, typer.Option(min=0, callback=_finite, help="Mean seconds between answers.")
    ] = 2.0,
    people_per_hour: Annotated[
        float | None,
        typer.Option(
            min=0.01,
            callback=_finite,
            help="In place of --pace: this many people answer from a feed like the service's.",
        ),
    ] = None,
    agreement: Annotated[
        float,
        typer.Option(min=0, max=1, callback=_finite, help="The chance of the favourite answer."),
    ] = 0.8,
    behaviour: Annotated[
        Literal["observed", "documented"],
        typer.Option(
            case_sensitive=False, help="Act as the service was seen to, or as its docs say."
        ),
    ] = "observed",
) -> None:
    """Run a local stand-in for Ask-a-Human, with a simulated crowd."""
    if people_per_hour and not crowd:
        raise typer.BadParameter("give either --people-per-hour or --no-crowd")
    from worker.ops.server import listen_on, serve, url_of
    from worker.sandbox.app import create_app
    from worker.sandbox.crowd import Crowd
    from worker.sandbox.feed import Feed

    sock = listen_on(host, port)
    answers = Crowd(seed, pace, agreement)
    people = Feed(answers, people_per_hour) if people_per_hour else answers
    service = create_app(people if crowd else None, behaviour)
    url = url_of(sock)
    typer.echo(f"The sandbox is at {url}; open it to answer questions yourself.")
    typer.echo(f"To use it: ASKRELAY_SERVICE_URL={url} askrelay up")
    serve(service, sock)


@app.command(rich_help_panel="Try it")
def listen(
    host: Host = "127.0.0.1",
    port: Port = 8752,
    secret: Annotated[
        str | None,
        typer.Option(help="A whsec_... secret. By default, the one that `askrelay secret` prints."),
    ] = None,
    sandbox: Sandbox = False,
    as_json: AsJson = False,
) -> None:
    """Receive webhooks, verify their signatures and print them."""
    from worker.ops.server import listen_on, serve, url_of
    from worker.ops.startup import keyless_secret, operator_settings
    from worker.sandbox.listener import as_line, create_listener

    if secret is not None and not SECRET.fullmatch(secret.strip()):
        raise SetupError("--secret must be whsec_ and then base64, as `askrelay secret` prints it")
    receiver = create_listener(
        secret or keyless_secret(operator_settings(sandbox=sandbox)),
        lambda event, body: typer.echo(json.dumps(json.loads(body)) if as_json else as_line(event)),
    )
    sock = listen_on(host, port)
    typer.echo(f"Listening. Use {url_of(sock)} as an ask's callback_url.", err=True)
    serve(receiver, sock)
