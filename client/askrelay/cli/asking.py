"""What `askrelay ask` does, for one ask and for a file."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import typer
from pydantic import ValidationError

from askrelay import Ask, AskRelayError, AskRequest, Client
from askrelay.cli import csv_rows, files, listing, relay, terminal, waiting
from askrelay.cli.errors import CommandError
from askrelay.cli.terminal import note
from askrelay.outgoing import place_in_batch
from askrelay.request import Problem, problems
from askrelay.words import counted

MOST_COMPLAINTS = 20

Estimator = Callable[[Sequence[AskRequest]], object]
"""How long asks will take, as JSON and as a sentence. Only the server knows the limits."""


@dataclass(frozen=True)
class Mode:
    dry_run: bool
    wait: bool
    as_json: bool
    estimator: Estimator | None


def given(**flags: Any) -> dict[str, Any]:
    """The fields that the flags set."""
    fields = {name: value for name, value in flags.items() if value is not None}
    for name in fields.keys() & {"callback_headers", "metadata"}:
        try:
            fields[name] = csv_rows.json_value(fields[name])
        except ValueError as error:
            raise CommandError(f"{name}: {error}") from None
    return fields


def ask_one(fields: Mapping[str, Any], mode: Mode) -> None:
    try:
        request = AskRequest.model_validate(fields)
    except ValidationError as error:
        raise CommandError(terminal.plain("; ".join(map(str, problems(error))))) from None
    if mode.dry_run:
        _dry_run([request], mode)
        return
    with relay.connected() as client:
        ask = client.ask(**fields)
        ask = waiting.wait_for_one(client, ask, quiet=mode.as_json) if mode.wait else ask
    terminal.print_ask(ask, mode.as_json)
    if mode.wait:
        raise typer.Exit(waiting.exit_code(ask))


def ask_file(data: bytes, encoding: str, flags: dict[str, Any], mode: Mode) -> None:
    run = flags.pop("idempotency_key", "")
    try:
        rows = files.read(data, encoding, flags)
    except files.BadFile as error:
        _refuse(error.complaints, "nothing was enqueued")
    if not rows:
        raise CommandError("the file holds no asks")
    _note_repeats(rows)
    if mode.dry_run:
        _dry_run([row.ask for row in rows], mode)
        return
    with relay.connected() as client:
        asks = _enqueue(client, rows, run)
        asks = waiting.wait_for_all(client, asks, quiet=mode.as_json) if mode.wait else asks
    listing.print_asks(asks, mode.as_json)
    _note_warnings(asks)
    if mode.wait:
        raise typer.Exit(max(map(waiting.exit_code, asks)))


def _dry_run(asks: Sequence[AskRequest], mode: Mode) -> None:
    needed = mode.estimator(asks) if mode.estimator else None
    shown = [ask.model_dump(exclude={"callback_headers"}) for ask in asks]
    terminal.print_json({"asks": shown, "estimate": needed})
    note(f"{counted(len(asks), 'ask')}, not sent. {needed or ''}")


def _note_repeats(rows: Sequence[files.Row]) -> None:
    if repeats := len(rows) - len({files.fingerprint(row.ask) for row in rows}):
        note(f"The file has {counted(repeats, 'repeated row')}; each copy is an ask of its own.")


def _note_warnings(asks: Sequence[Ask]) -> None:
    messages = Counter(warning.message for ask in asks for warning in ask.warnings)
    for message, count in messages.items():
        note(f"Warning for {counted(count, 'ask')}: {message}")


def _enqueue(client: Client, rows: Sequence[files.Row], run: str) -> list[Ask]:
    # A batch's reply does not mark repeats. This tells them apart by the relay's own clock.
    newest = next(client.list(limit=1), None)
    try:
        with waiting.progress_bar() as bar:
            task = bar.add_task("Enqueued", total=len(rows))
            asks = client.ask_many(
                files.keyed(rows, run), progress=lambda done: bar.update(task, completed=done)
            )
    except AskRelayError as error:
        outcome = f"{len(error.asks):,} of {len(rows):,} enqueued; run it again for the rest"
        _refuse([_by_line(problem, rows) for problem in error.problems] or [str(error)], outcome)
    old = sum(ask.created_at <= newest.created_at for ask in asks) if newest else 0
    before = f" {old:,} had been asked before; a new --idempotency-key asks them anew."
    note(f"Enqueued {counted(len(asks) - old, 'ask')}.{before if old else ''}")
    return asks


def _by_line(problem: Problem, rows: Sequence[files.Row]) -> str:
    if not (place := place_in_batch(problem)):
        return str(problem)
    index, column = place
    return f"{files.place(rows[index].line, column)}: {problem.message}"


def _refuse(complaints: Sequence[str], outcome: str) -> NoReturn:
    if len(complaints) == 1:
        raise CommandError(terminal.plain(f"{complaints[0]} ({outcome})"))
    for complaint in complaints[:MOST_COMPLAINTS]:
        note(complaint)
    if len(complaints) > MOST_COMPLAINTS:
        note(f"... and {len(complaints) - MOST_COMPLAINTS:,} more")
    raise CommandError(outcome)
