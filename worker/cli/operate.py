"""Watching a relay: Flower, and the doctor."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from worker.cli.access import AsJson
from worker.cli.run import Sandbox

app = typer.Typer()

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@app.command(rich_help_panel="Run")
def flower(
    host: Annotated[
        str, typer.Option(help="Beyond loopback, ASKRELAY_FLOWER_AUTH must be set.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 5555,
) -> None:
    """Run Flower, which shows the workers and their tasks. Needs Redis."""
    from worker.ops.flower import run

    run(host, port)


@app.command(rich_help_panel="Operate")
def doctor(sandbox: Sandbox = False, as_json: AsJson = False) -> None:
    """Check the set-up and say how to mend each fault. Changes nothing, and asks nobody."""
    from askrelay.cli.terminal import plain
    from worker.ops.doctor import examine

    findings = list(examine(sandbox=sandbox))
    healthy = all(finding.status != "fault" for finding in findings)
    if as_json:
        typer.echo(json.dumps({"ok": healthy, "checks": [asdict(each) for each in findings]}))
    else:
        for finding in findings:
            status = typer.style(f"{finding.status:<8}", fg=COLOURS[finding.status])
            typer.echo(f"{status}{finding.check:<12}{plain(finding.message)}")
            if finding.fix:
                typer.echo(f"{'':<20}{finding.fix}")
    raise typer.Exit(0 if healthy else 1)
