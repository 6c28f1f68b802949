"""The team's members. These commands open the database, so they run beside the server."""

import json
from typing import Annotated

import typer

from worker.cli.access import AsJson, database, valid_name
from worker.cli.run import Sandbox

app = typer.Typer()
team = typer.Typer(help="Name the people who vote in private.", no_args_is_help=True)
app.add_typer(team, name="team", rich_help_panel="Operate")

Name = Annotated[str, typer.Argument(help="The member's name.", callback=valid_name)]


@team.command()
def add(name: Name, as_json: AsJson = False, sandbox: Sandbox = False) -> None:
    """Add a member and show their link, once."""
    from worker.team import members

    _show_link(*members.add(database(sandbox), name), as_json)


@team.command("list")
def list_members(as_json: AsJson = False, sandbox: Sandbox = False) -> None:
    """List the members. No link is shown."""
    from worker.team import members

    names = members.names(database(sandbox))
    if as_json:
        typer.echo(json.dumps({"members": [{"name": name} for name in names]}))
    else:
        typer.echo("\n".join(names) or "No members yet. Add one with `askrelay team add NAME`.")


@team.command()
def rotate(name: Name, as_json: AsJson = False, sandbox: Sandbox = False) -> None:
    """Give a member a new link. The old one stops working at once."""
    from worker.team import members

    _show_link(*members.rotate(database(sandbox), name), as_json)


@team.command()
def remove(name: Name, as_json: AsJson = False, sandbox: Sandbox = False) -> None:
    """Stop a member's link from working. The votes that they have given still count."""
    from worker.team import members

    members.remove(database(sandbox), name)
    typer.echo(json.dumps({"removed": name}) if as_json else f"{name} is no longer in the team.")


def _show_link(name: str, token: str, as_json: bool) -> None:
    from worker.settings import load_settings

    settings = load_settings()
    link = f"{settings.base_url}/join/{token}"
    if as_json:
        typer.echo(json.dumps({"name": name, "link": link, "token": token}))
        return
    typer.echo(link)
    typer.echo(
        f"Send this link to {name} alone. It votes as them, and is not shown again.", err=True
    )
    if not settings.public_url:
        typer.echo("For a link that opens on another device, set ASKRELAY_PUBLIC_URL.", err=True)
