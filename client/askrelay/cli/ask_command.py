"""The flags of `askrelay ask`, and their help."""

import inspect
import os
from collections.abc import Callable
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from askrelay.cli.commands import PANEL, AskId, Json, Wait
from askrelay.cli.errors import CommandError
from askrelay.cli.saving import Destination

app = typer.Typer()

TEXT_FILES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt", ".md")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
ASK_PANEL, RULE_PANEL = "The ask", "Seldom needed: when the votes decide"

FIELDS = {
    "voters": (str, "crowd (strangers, in public) or team (yours, in private)."),
    "audience": (list[str], "technical, product, ethics, creative or general. Routes nothing."),
    "min_responses": (int, "How many to ask (5, or the whole team)."),
    "timeout_seconds": (int, "How long people can answer (3600)."),
    "fallback": (str, "Your own best guess."),
    "topic": (str, "What to file it under, for recall; never posted."),
    "decide_within_seconds": (int, "The deadline. Also --within."),
    "reuse_within_seconds": (int, "Share an equal question this recent. Also --reuse-within."),
    "ask_owner_seconds": (int, "How long to wait for the owner's answer. Also --ask-owner."),
    "owner_role": (str, "backup (default), final (voters only advise) or only (ask nobody else)."),
    "mask": (bool, "Remove secrets and personal data (default)."),
    "callback_url": (str, "Where to send the webhooks."),
    "callback_headers": (str, "A JSON object of headers for them; never shown."),
    "metadata": (str, "A JSON object that is echoed."),
    "idempotency_key": (str, "Makes a repeat harmless. With --file, a new one asks all rows anew."),
}
RULES = {
    "min_probability": (float, "How sure the crowd must be, in place of the four flags below."),
    "stop": (str, "consensus (default), decisive or complete."),
    "threshold": (float, "The share that counts as strong (0.666)."),
    "quorum": (int, "Votes needed for an early consensus."),
    "min_strength": (str, "How clear a lead must be: weak (default) or strong."),
}
SHORTHANDS = {
    "within": "decide_within_seconds",
    "reuse_within": "reuse_within_seconds",
    "ask_owner": "ask_owner_seconds",
}
"""Hidden flags of their own, since the help has no room for two long names."""


def _seconds(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise typer.BadParameter("give whole seconds, such as 300 for five minutes") from None


def _with_field_flags(command: Callable[..., None]) -> Callable[..., None]:
    """In place of `**flags`, put a flag for each field that an ask and a runoff both take."""
    *parameters, _ = inspect.signature(command).parameters.values()
    hidden = Annotated[int | None, typer.Option(hidden=True, parser=_seconds)]
    flags: dict[str, Any] = dict.fromkeys(SHORTHANDS, hidden)
    for name, (kind, text) in (FIELDS | RULES).items():
        panel = RULE_PANEL if name in RULES else ASK_PANEL
        metavar = "TAG" if name == "audience" else None
        option = typer.Option(help=text, metavar=metavar, rich_help_panel=panel)
        flags[name] = Annotated[kind | None, option]
    for name, flag in flags.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=flag))
    vars(command)["__signature__"] = inspect.Signature(parameters)
    return command


def _field(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=ASK_PANEL)


def _file(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Many asks")


def _given(**flags: Any) -> dict[str, Any]:
    """The fields that the flags set."""
    from askrelay.cli.sheet import cells

    fields = {SHORTHANDS.get(name, name): flag for name, flag in flags.items() if flag is not None}
    for name in fields.keys() & {"callback_headers", "metadata"}:
        try:
            fields[name] = cells.json_value(fields[name])
        except ValueError as error:
            raise CommandError(f"{name}: {error}") from None
    return fields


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


@app.command(rich_help_panel=PANEL)
@_with_field_flags
def ask(
    context: typer.Context,
    prompt: Annotated[
        str | None, typer.Argument(help="The whole question: people see nothing else.")
    ] = None,
    options: Annotated[
        list[str] | None, _field("A choice; give 2 to 10.", "--option", "-o", metavar="TEXT")
    ] = None,
    kind: Annotated[str | None, _field("text or multiple_choice.", "--type")] = None,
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
    wait: Wait = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Ask people a question, or every question in a file.

    With --file, the other flags fill the fields that a row leaves empty.
    """
    _check_source(prompt, file)
    destination = _destination(out, file)
    from askrelay.cli import asking, asking_file

    fields = _given(type=kind, options=options, **flags)
    mode = asking.Mode(dry_run, wait, as_json, context.obj)
    if file is None:
        asking.ask_one({"prompt": prompt, **fields}, mode)
    else:
        with file:  # Windows cannot replace a file that is open.
            data = file.read()
        asking_file.ask_file(data, encoding, fields, keep or (), destination, mode)


@app.command(rich_help_panel=PANEL)
@_with_field_flags
def runoff(
    ask_id: AskId,
    only: Annotated[list[str] | None, _field("A response to vote on; repeatable.")] = None,
    without: Annotated[list[str] | None, _field("A response to leave out; repeatable.")] = None,
    prompt: Annotated[str | None, _field("The question to vote on.")] = None,
    wait: Wait = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Have people vote among a text ask's responses and your fallback.

    The prompt, fallback, voters, owner's role, topic, metadata and callback default to that ask's.
    """
    from askrelay.cli import asking

    fields = _given(only=only, without=without, prompt=prompt, **flags)
    asking.show(lambda client: client.runoff(ask_id, **fields), as_json, wait)
