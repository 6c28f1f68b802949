"""The long-running processes, and the migration that comes before them."""

from typing import Annotated

import typer

app = typer.Typer()

Host = Annotated[
    str | None, typer.Option(help="Default: ASKRELAY_HOST, else 127.0.0.1.", show_default=False)
]
Port = Annotated[
    int | None,
    typer.Option(min=1, max=65535, help="Default: PORT, else 8750.", show_default=False),
]
Sandbox = Annotated[bool, typer.Option("--sandbox", help="Use the sandbox's database.")]


@app.command(rich_help_panel="Run")
def up(
    host: Host = None,
    port: Port = None,
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Ask a simulated crowd in place of real people.")
    ] = False,
) -> None:
    """Migrate, then run the API and a worker in one process. Needs no Redis and no Postgres."""
    from worker.cli import processes

    raise typer.Exit(processes.up(host, port, sandbox=sandbox))


@app.command(rich_help_panel="Run")
def web(host: Host = None, port: Port = None) -> None:
    """Run the API and the console."""
    from worker.cli import processes

    processes.web(host, port)


@app.command(rich_help_panel="Run")
def worker() -> None:
    """Run a Celery worker, with its sweeper."""
    from worker.cli import processes

    raise typer.Exit(processes.worker())


@app.command(rich_help_panel="Run")
def migrate(sandbox: Sandbox = False) -> None:
    """Create or upgrade the database's tables. Safe to run twice, even at once."""
    from worker.db import schema
    from worker.ops import startup

    db = startup.open_database(startup.operator_settings(sandbox=sandbox))
    before, latest = schema.migrate(db), schema.revisions()[-1]
    if before and before != latest:
        typer.echo(f"Upgraded the schema from {before} to {latest}.")
    typer.echo(f"{db.name} is up to date.")
