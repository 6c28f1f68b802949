"""The callers' commands other than `ask`: their flags and their help."""

import sys
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from askrelay.cli.saving import Destination
from askrelay.words import counted

app = typer.Typer()

PANEL = "Ask"
SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _moment(text: str) -> datetime:
    try:
        if unit := SECONDS_IN.get(text.strip()[-1:]):
            return datetime.now(UTC) - timedelta(seconds=unit * float(text.strip()[:-1]))
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a time such as 2030-01-31T09:00Z, or 90m, 6h, 2d") from None


AskId = Annotated[str, typer.Argument(metavar="ID", help="The ask's id.")]
Answer = Annotated[str, typer.Argument(help="For a choice, one of the options.")]
Note = Annotated[str | None, typer.Option(help="Why, for whoever asked.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Wait = Annotated[bool, typer.Option("--wait", "-w", help="Wait for the verdict.")]
Status = Annotated[Any, typer.Option(parser=str.lower, metavar="STATUS", help="Only these asks.")]
Search = Annotated[str | None, typer.Option(help="Only asks that mention this text.")]
Topic = Annotated[str | None, typer.Option(help="Only asks under this topic.")]


@app.command(rich_help_panel=PANEL)
def show(ask_id: AskId, wait: Wait = False, as_json: Json = False) -> None:
    """Show an ask: its votes, its verdict, its events and every delivery attempt."""
    from askrelay.cli import asking

    asking.show(lambda client: client.get(ask_id), as_json, wait, events=True)


@app.command("list", rich_help_panel=PANEL)
def list_asks(
    status: Status = None,
    search: Search = None,
    topic: Topic = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 20,
    as_json: Json = False,
) -> None:
    """List asks, newest first."""
    from askrelay.cli import listing, relay

    with relay.connected() as client:
        asks = client.list(status, search=search, topic=topic, limit=limit)
        listing.print_asks(list(asks), as_json)


@app.command(rich_help_panel=PANEL)
def recall(
    text: Annotated[
        str | None, typer.Argument(help="The decision, in a few words or as a question.")
    ] = None,
    topic: Topic = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="At most this many (5, or 20 with only a topic).")
    ] = None,
    as_json: Json = False,
) -> None:
    """Look up what people said about similar decisions, before you ask or guess."""
    if text is None and topic is None:
        raise typer.BadParameter("give the decision, or --topic")
    from askrelay.cli import relay, terminal

    with relay.connected() as client:
        terminal.print_recalled(client.recall(text, topic=topic, limit=limit), as_json)


@app.command(rich_help_panel=PANEL)
def report(
    days: Annotated[int, typer.Option(min=1, help="Look this far back.")] = 30,
    topic: Topic = None,
    as_json: Json = False,
) -> None:
    """See how often people answered, and where they overruled you. Markdown when piped."""
    from askrelay.cli import lessons, relay, terminal

    with relay.connected() as client:
        found = client.report(days, topic=topic)
    terminal.print_json(found) if as_json else lessons.print_report(found, days, topic)


@app.command(rich_help_panel=PANEL)
def resolve(ask_id: AskId, answer: Answer, note: Note = None, as_json: Json = False) -> None:
    """As its owner, answer an ask that waits. Needs an admin key, if the relay has keys."""
    from askrelay.cli import asking

    asking.show(lambda client: client.resolve(ask_id, answer, note=note), as_json)


@app.command(rich_help_panel=PANEL)
def correct(ask_id: AskId, answer: Answer, note: Note = None, as_json: Json = False) -> None:
    """As its owner, change an ask's verdict. Needs an admin key, if the relay has keys."""
    from askrelay.cli import asking

    asking.show(lambda client: client.correct(ask_id, answer, note=note), as_json)


@app.command(rich_help_panel=PANEL)
def delete(ask_id: AskId, as_json: Json = False) -> None:
    """Erase an ask that has ended, and its events. A posted question stays public."""
    from askrelay.cli import relay, terminal

    with relay.connected() as client:
        client.delete(ask_id)
    terminal.print_json({"deleted": ask_id}) if as_json else print(f"{ask_id} is erased.")


@app.command(rich_help_panel=PANEL)
def cancel(ask_id: AskId, as_json: Json = False) -> None:
    """Stop an ask. A question that is already posted cannot be withdrawn."""
    from askrelay.cli import asking

    asking.show(lambda client: client.cancel(ask_id), as_json)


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
    from askrelay.cli import relay, terminal

    with relay.connected() as client:
        count = client.redeliver_failed(since) if since else client.redeliver(event_id or "")
    words = f"{counted(count, 'webhook')} will be sent again."
    terminal.print_json({"redelivered": count}) if as_json else print(words)


@app.command(rich_help_panel=PANEL)
def export(
    form: Annotated[
        Literal["csv", "jsonl", "json"] | None,
        typer.Option("--format", case_sensitive=False, help="The default is csv."),
    ] = None,
    status: Status = None,
    search: Search = None,
    topic: Topic = None,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write this file, all or nothing.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Make json the default format.")] = False,
) -> None:
    """Write every ask and its verdict to standard output, or to a file."""
    from askrelay.cli import exporting, relay

    form = form or ("json" if as_json else "csv")
    target = Destination(out).replacing() if out else nullcontext(sys.stdout.buffer)
    with target as stream, relay.connected() as client:
        exporting.write(form, client.list(status, search=search, topic=topic), stream)


@app.command(rich_help_panel=PANEL)
def mcp() -> None:
    """Serve the MCP tools over stdio, for a relay that is running."""
    from askrelay import AsyncClient
    from askrelay.cli import relay
    from askrelay.mcp.tools import build

    address = relay.address()
    build(lambda _: AsyncClient(*address, retry_for=relay.RETRY_FOR)).run()


@app.command(rich_help_panel=PANEL)
def skill() -> None:
    """Print a SKILL.md that teaches an agent these commands."""
    from importlib.resources import files

    typer.echo(files("askrelay").joinpath("SKILL.md").read_bytes(), nl=False)
