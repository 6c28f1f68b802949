"""Keys and webhook secrets. These commands open the database, so they run beside the server."""

import json
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from askrelay.words import counted
from worker.cli.run import Sandbox
from worker.errors import SetupError

if TYPE_CHECKING:
    from worker.callers.keys import Credentials
    from worker.db.database import Database
    from worker.settings import Settings

FIRST_KEY = (
    "From now on every request needs a key: set ASKRELAY_API_KEY. Asks that were made without one"
    " belong to another caller: no key recalls or shares them, and only an --admin key sees them."
)

app = typer.Typer()
keys = typer.Typer(help="Make, list, revoke and rotate callers' keys.", no_args_is_help=True)
app.add_typer(keys, name="keys", rich_help_panel="Operate")


def valid_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .@-]{0,63}", name):
        raise typer.BadParameter("must be up to 64 letters, digits, spaces or . @ _ -")
    return name


Name = Annotated[str, typer.Argument(help="The caller's name.", callback=valid_name)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command(rich_help_panel="Operate")
def secret(as_json: AsJson = False, sandbox: Sandbox = False) -> None:
    """Print the secret that signs the webhooks of asks made without a key."""
    from worker.ops import startup

    current = startup.keyless_secret(_settings(sandbox))
    typer.echo(json.dumps({"webhook_secret": current}) if as_json else current)


@keys.command()
def create(
    name: Name,
    agent_id: Annotated[
        str | None, typer.Option(help="Its own agent id, in place of ASK_A_HUMAN_AGENT_ID.")
    ] = None,
    admin: Annotated[bool, typer.Option("--admin", help="Let it see every caller's asks.")] = False,
    as_json: AsJson = False,
    sandbox: Sandbox = False,
) -> None:
    """Make a caller and show its key, once. From then on, every request needs a key."""
    from worker.callers import keys
    from worker.settings import check_agent_id

    try:
        agent_id = None if agent_id is None else check_agent_id(agent_id.strip())
    except ValueError as error:
        raise SetupError(f"--agent-id: {error}") from None
    db = database(sandbox)
    _show(keys.create(db, name, agent_id=agent_id, admin=admin), as_json)
    if len(keys.keyed(db)) == 1 and not as_json:
        typer.echo(FIRST_KEY, err=True)


@keys.command("list")
def list_keys(as_json: AsJson = False, sandbox: Sandbox = False) -> None:
    """List the callers. No key, secret or agent id is shown."""
    from rich.console import Console
    from rich.table import Table

    from worker.callers import keys

    rows = [
        {
            "name": caller.name,
            "admin": caller.admin,
            "agent": caller.agent,
            "created_at": _time(caller.created_at),
            "revoked_at": _time(caller.revoked_at),
        }
        for caller in keys.keyed(database(sandbox))
    ]
    if as_json:
        typer.echo(json.dumps({"keys": rows}))
    elif not rows:
        typer.echo("No keys yet. Make one with `askrelay keys create NAME`.")
    else:
        table = Table("name", "admin", "own agent", "created", "revoked", box=None)
        for row in rows:
            table.add_row(*("yes" if cell is True else str(cell or "-") for cell in row.values()))
        Console(emoji=False).print(table)


@keys.command()
def revoke(name: Name, as_json: AsJson = False, sandbox: Sandbox = False) -> None:
    """Stop a key from working, at once. Its queued asks are cancelled, and posted ones settle."""
    from worker.callers import keys
    from worker.ops import startup
    from worker.steps import endings
    from worker.steps.store import Store

    settings = _settings(sandbox)
    keys.revoke(db := startup.ready_database(settings), name)
    cancelled = endings.cancel_revoked(Store(db, settings.limits, settings.timing))
    said = f"The key of {name} is revoked, with {counted(cancelled, 'queued ask')} cancelled."
    typer.echo(json.dumps({"revoked": name}) if as_json else said)


@keys.command()
def rotate(
    name: Name,
    overlap_hours: Annotated[
        float, typer.Option(min=0, max=720, help="How long the old webhook secret signs as well.")
    ] = 24,
    keep_key: Annotated[
        bool, typer.Option("--keep-key", help="Replace only the webhook secret.")
    ] = False,
    as_json: AsJson = False,
    sandbox: Sandbox = False,
) -> None:
    """Give a caller a new key and webhook secret. The old key stops working at once."""
    from worker.callers import keys

    db = database(sandbox)
    _show(keys.rotate(db, name, overlap=overlap_hours * 3600, keep_key=keep_key), as_json)


def _settings(sandbox: bool) -> "Settings":
    from worker.ops import startup

    settings = startup.operator_settings(sandbox=sandbox)
    if not (sandbox or settings.database_url):
        if settings.sandbox:
            typer.echo(f"Using the sandbox's database, {settings.default_file}.", err=True)
        elif settings.but(sandbox=True).default_file.exists():
            typer.echo("Using the real database. For the sandbox's, pass --sandbox.", err=True)
    return settings


def database(sandbox: bool) -> "Database":
    from worker.ops import startup

    return startup.ready_database(_settings(sandbox))


def _show(made: "Credentials", as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps({"key": made.key, "webhook_secret": made.webhook_secret}))
        return
    if made.key:
        typer.echo(f"key             {made.key}")
    typer.echo(f"webhook secret  {made.webhook_secret}")
    typer.echo("Keep these now: they are not shown again.", err=True)


def _time(seconds: float | None) -> str | None:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}" if seconds else None
