"""The callers' commands: their flags and their help."""

import os
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any

import typer

from askrelay.words import counted
from worker.errors import SetupError

app = typer.Typer()

PANEL = "Ask"
SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
TEXT_FILES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt", ".md")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    json = "json"


def _field(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="The ask")


def _file(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Many asks")


def _seconds(text: str) -> Any:
    return typer.Option(
        help=text, parser=_whole_seconds, metavar="SECONDS", rich_help_panel="The ask"
    )


def _whole_seconds(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise typer.BadParameter("give whole seconds, such as 300 for five minutes") from None


def _format(text: str) -> Format:
    try:
        return Format(text.strip().lower())
    except ValueError:
        raise typer.BadParameter("give csv (which spreadsheets open), jsonl or json") from None


def _check_source(prompt: str | None, file: typer.FileBinaryRead | None) -> None:
    if (prompt is None) == (file is None):
        raise typer.BadParameter("give either a prompt or --file")
    # Path.is_file would raise on a prompt that is too long for a name.
    if prompt and prompt.lower().endswith(TEXT_FILES + SPREADSHEETS) and os.path.isfile(prompt):  # noqa: PTH113
        raise typer.BadParameter("the prompt is a file's name; to ask what is in it, use --file")
    if file and str(file.name).lower().endswith(SPREADSHEETS):
        raise SetupError("--file cannot read a spreadsheet: save it as CSV (UTF-8) first")


def _moment(text: str) -> datetime:
    try:
        if unit := SECONDS_IN.get(text.strip()[-1:]):
            return datetime.now(UTC) - timedelta(seconds=unit * float(text.strip()[:-1]))
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a time such as 2030-01-31T09:00Z, or 90m, 6h, 2d") from None


AskId = Annotated[str, typer.Argument(metavar="ID", help="The ask's id.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Wait = Annotated[bool, typer.Option("--wait", "-w", help="Wait for the verdict.")]
Status = Annotated[str | None, typer.Option(help="Only asks with this status.")]
Search = Annotated[str | None, typer.Option(help="Only asks that mention this text.")]


@app.command(rich_help_panel=PANEL)
def ask(
    prompt: Annotated[
        str | None, typer.Argument(help="The whole question: people see nothing else.")
    ] = None,
    options: Annotated[
        list[str] | None, _field("A choice; give 2 to 10.", "--option", "-o", metavar="TEXT")
    ] = None,
    kind: Annotated[str | None, _field("text or multiple_choice.", "--type")] = None,
    audience: Annotated[
        list[str] | None,
        _field("technical, product, ethics, creative or general; repeatable.", metavar="TAG"),
    ] = None,
    min_responses: Annotated[int | None, _field("How many people to ask (5).")] = None,
    timeout_seconds: Annotated[int | None, _seconds("How long people can answer (3600).")] = None,
    fallback: Annotated[str | None, _field("Your own best guess.")] = None,
    decide_within_seconds: Annotated[int | None, _seconds("Settle by then. Also --within.")] = None,
    within: Annotated[int | None, typer.Option(hidden=True, parser=_whole_seconds)] = None,
    stop: Annotated[str | None, _field("consensus (default), decisive or complete.")] = None,
    threshold: Annotated[float | None, _field("The share that counts as strong (0.666).")] = None,
    quorum: Annotated[int | None, _field("Votes needed for an early consensus.")] = None,
    min_strength: Annotated[
        str | None, _field("weak (default) or strong: what overrides the fallback.")
    ] = None,
    callback_url: Annotated[str | None, _field("Where to send the webhooks.")] = None,
    metadata: Annotated[str | None, _field("An object that is echoed.", metavar="JSON")] = None,
    idempotency_key: Annotated[
        str | None, _field("Makes a repeat harmless. With --file, a new one asks every row anew.")
    ] = None,
    file: Annotated[
        typer.FileBinaryRead | None,
        _file("CSV or JSON Lines; - is standard input.", "--file", "-f", metavar="PATH"),
    ] = None,
    encoding: Annotated[str, _file("The file's encoding.")] = "utf-8",
    dry_run: Annotated[
        bool, _file("Print the asks as read and the time they need; send nothing.", "--dry-run")
    ] = False,
    wait: Wait = False,
    as_json: Json = False,
) -> None:
    """Ask people a question, or every question in a file.

    With --file, the other flags fill the fields that a row leaves empty.
    """
    _check_source(prompt, file)
    from worker.cli.calling import asking

    fields = asking.given(
        options=options,
        type=kind,
        audience=audience,
        min_responses=min_responses,
        timeout_seconds=timeout_seconds,
        fallback=fallback,
        decide_within_seconds=decide_within_seconds if within is None else within,
        stop=stop,
        threshold=threshold,
        quorum=quorum,
        min_strength=min_strength,
        callback_url=callback_url,
        metadata=metadata,
        idempotency_key=idempotency_key,
    )
    if file is None:
        asking.ask_one({"prompt": prompt, **fields}, dry_run, wait, as_json)
    else:
        asking.ask_file(file.read(), encoding, fields, dry_run, wait, as_json)


@app.command(rich_help_panel=PANEL)
def show(ask_id: AskId, wait: Wait = False, as_json: Json = False) -> None:
    """Show an ask: its votes, its verdict, its events and every delivery attempt."""
    from worker.cli.calling import relay, terminal, waiting

    with relay.connected() as client:
        found = client.get(ask_id)
        found = waiting.wait_for_one(client, found, quiet=as_json) if wait else found
        terminal.print_ask(found, as_json, client.events_of(found))
    if wait:
        raise typer.Exit(waiting.exit_code(found))


@app.command("list", rich_help_panel=PANEL)
def list_asks(
    status: Status = None,
    search: Search = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 20,
    as_json: Json = False,
) -> None:
    """List asks, newest first."""
    from worker.cli.calling import relay, terminal

    with relay.connected() as client:
        asks = client.list(relay.status(status), search=search, limit=limit)
        terminal.print_asks(list(asks), as_json)


@app.command(rich_help_panel=PANEL)
def cancel(ask_id: AskId, as_json: Json = False) -> None:
    """Stop an ask. A question that is already posted cannot be withdrawn."""
    from worker.cli.calling import relay, terminal

    with relay.connected() as client:
        terminal.print_ask(client.cancel(ask_id), as_json)


@app.command(rich_help_panel=PANEL)
def redeliver(
    event_id: Annotated[
        str | None, typer.Argument(help="The event's id, as `askrelay show` prints it.")
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(
            parser=_moment,
            metavar="TIME",
            help="All that failed since an ISO time, or 90m, 6h, 2d.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Send one webhook again, or all that failed since a time."""
    if (event_id is None) == (since is None):
        raise typer.BadParameter("give either an event's id or --since")
    from worker.cli.calling import relay, terminal

    with relay.connected() as client:
        count = client.redeliver_failed(since) if since else client.redeliver(event_id or "")
    if as_json:
        terminal.print_json({"redelivered": count})
    else:
        typer.echo(f"{counted(count, 'webhook')} will be sent again.")


@app.command(rich_help_panel=PANEL)
def export(
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", parser=_format, metavar="FORMAT", help="csv (default), jsonl or json."
        ),
    ] = None,
    status: Status = None,
    search: Search = None,
    as_json: Annotated[bool, typer.Option("--json", help="Make json the default format.")] = False,
) -> None:
    """Write every ask and its verdict to standard output."""
    from worker.cli.calling import exporting, relay

    write = exporting.WRITERS[form or (Format.json if as_json else Format.csv)]
    with relay.connected() as client:
        write(client.list(relay.status(status), search=search))


@app.command(rich_help_panel=PANEL)
def mcp() -> None:
    """Serve the MCP tools over stdio, for a relay that is running."""
    from worker.cli.calling import relay
    from worker.web.mcp.tools import build

    address = relay.address()
    build(lambda _: address.async_client()).run()
