"""The flags of `askrelay ask`, and their help."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from askrelay.cli.commands import PANEL, AskId, Json, Wait
from askrelay.cli.errors import CommandError
from askrelay.cli.saving import Destination

app = typer.Typer()

TEXT_FILES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt", ".md")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
ASK_ONLY = {"context", "prompt", "options", "kind", "file", "out", "keep", "encoding", "dry_run"}
"""The parameters of `ask` that `runoff` lacks. The rest are fields, `--wait` and `--json`."""


def _field(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="The ask")


def _rule(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Seldom needed: when the votes decide")


def _file(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Many asks")


def _check_source(prompt: str | None, file: typer.FileBinaryRead | None) -> None:
    if (prompt is None) == (file is None):
        raise typer.BadParameter("give either a prompt or --file")
    # Path.is_file would raise on a prompt that is too long for a name.
    if prompt and prompt.lower().endswith(TEXT_FILES + SPREADSHEETS) and os.path.isfile(prompt):  # noqa: PTH113
        raise typer.BadParameter("the prompt is a file's name; to ask what is in it, use --file")
    if file and str(file.name).lower().endswith(SPREADSHEETS):
        raise CommandError("--file cannot read a spreadsheet: save it as CSV (UTF-8) first")


def _destination(out: Path | None, file: typer.FileBinaryRead | None) -> Destination | None:
    if out and file is None:
        raise typer.BadParameter("--out goes with --file")
    if out and out.suffix.lower() in SPREADSHEETS:
        raise CommandError("--out cannot write a spreadsheet: name a .csv file, which one can open")
    return Destination(out) if out else None


Shorthand = Annotated[int | None, typer.Option(hidden=True)]


@app.command(rich_help_panel=PANEL)
def ask(
    context: typer.Context,
    prompt: Annotated[
        str | None, typer.Argument(help="The whole question: people see nothing else.")
    ] = None,
    options: Annotated[
        list[str] | None, _field("A choice; give 2 to 10.", "--option", "-o", metavar="TEXT")
    ] = None,
    kind: Annotated[str | None, _field("text or multiple_choice.", "--type")] = None,
    voters: Annotated[
        str | None, _field("crowd (strangers, in public) or team (yours, in private).")
    ] = None,
    audience: Annotated[
        list[str] | None,
        _field("technical, product, ethics, creative or general. Routes nothing.", metavar="TAG"),
    ] = None,
    min_responses: Annotated[int | None, _field("How many to ask (5, or the whole team).")] = None,
    timeout_seconds: Annotated[int | None, _field("Seconds that people have (3600).")] = None,
    fallback: Annotated[str | None, _field("Your own best guess.")] = None,
    topic: Annotated[str | None, _field("What to file it under, for recall; never posted.")] = None,
    decide_within_seconds: Annotated[int | None, _field("The deadline. Also --within.")] = None,
    within: Shorthand = None,
    reuse_within_seconds: Annotated[
        int | None, _field("Share an equal question this recent. Also --reuse-within.")
    ] = None,
    reuse_within: Shorthand = None,
    ask_owner_seconds: Annotated[
        int | None, _field("How long to wait for the owner's answer. Also --ask-owner.")
    ] = None,
    ask_owner: Shorthand = None,
    owner_role: Annotated[
        str | None,
        _field("backup (default), final (the voters only advise) or only (nobody else is asked)."),
    ] = None,
    mask: Annotated[
        bool | None, _field("Remove secrets and personal data (default).", "--mask/--no-mask")
    ] = None,
    callback_url: Annotated[str | None, _field("Where to send the webhooks.")] = None,
    callback_headers: Annotated[
        str | None, _field("An object of headers for them; never shown.", metavar="JSON")
    ] = None,
    metadata: Annotated[str | None, _field("An object that is echoed.", metavar="JSON")] = None,
    idempotency_key: Annotated[
        str | None, _field("Makes a repeat harmless. With --file, a new one asks every row anew.")
    ] = None,
    file: Annotated[
        typer.FileBinaryRead | None,
        _file("CSV or JSON Lines; - is standard input.", "--file", "-f", metavar="PATH"),
    ] = None,
    out: Annotated[
        Path | None,
        _file("Write the rows here with their verdicts; may be --file.", metavar="PATH"),
    ] = None,
    keep: Annotated[
        list[str] | None,
        _file("A column of your own that looks like a field; repeatable.", metavar="COLUMN"),
    ] = None,
    encoding: Annotated[str, _file("The file's encoding.")] = "utf-8",
    dry_run: Annotated[
        bool, _file("Print the asks, their public text and their time; send nothing.", "--dry-run")
    ] = False,
    min_probability: Annotated[
        float | None, _rule("How sure the crowd must be, in place of the four flags below.")
    ] = None,
    stop: Annotated[str | None, _rule("consensus (default), decisive or complete.")] = None,
    threshold: Annotated[float | None, _rule("The share that counts as strong (0.666).")] = None,
    quorum: Annotated[int | None, _rule("Votes needed for an early consensus.")] = None,
    min_strength: Annotated[
        str | None, _rule("How clear a lead must be: weak (default) or strong.")
    ] = None,
    wait: Wait = False,
    as_json: Json = False,
) -> None:
    """Ask people a question, or every question in a file.

    With --file, the other flags fill the fields that a row leaves empty.
    """
    flags = {name: flag for name, flag in locals().items() if name not in ASK_ONLY}
    _check_source(prompt, file)
    destination = _destination(out, file)
    from askrelay.cli import asking, asking_file

    fields = asking.given(type=kind, options=options, **flags)
    mode = asking.Mode(dry_run, wait, as_json, *context.obj or (None, None))
    if file is None:
        asking.ask_one({"prompt": prompt, **fields}, mode)
    else:
        with file:  # Windows cannot replace a file that is open.
            data = file.read()
        asking_file.ask_file(data, encoding, fields, keep or (), destination, mode)


def _with_the_flags_of_ask(command: Callable[..., None]) -> Callable[..., None]:
    """In place of `**flags`, put the flags that set an ask's fields, but for its options."""
    *own, _ = inspect.signature(command).parameters.values()
    more = [
        flag for name, flag in inspect.signature(ask).parameters.items() if name not in ASK_ONLY
    ]
    vars(command)["__signature__"] = inspect.Signature([*own, *more])
    return command


@app.command(rich_help_panel=PANEL)
@_with_the_flags_of_ask
def runoff(
    ask_id: AskId,
    only: Annotated[list[str] | None, _field("A response to vote on; repeatable.")] = None,
    without: Annotated[list[str] | None, _field("A response to leave out; repeatable.")] = None,
    prompt: Annotated[str | None, _field("The question to vote on.")] = None,
    **flags: Any,
) -> None:
    """Have people vote among a text ask's responses and your fallback.

    The prompt, fallback, voters, owner's role, topic, metadata and callback default to that ask's.
    """
    from askrelay.cli import asking

    fields = asking.given(only=only, without=without, prompt=prompt, **flags)
    asking.show(lambda client: client.runoff(ask_id, **fields), flags["as_json"], flags["wait"])
