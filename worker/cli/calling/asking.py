"""What `askrelay ask` does, for one ask and for a file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import typer
from pydantic import ValidationError

from askrelay import Ask, AskRelayError, AskRequest, Client
from askrelay.outgoing import place_in_batch
from askrelay.request import Problem, problems
from askrelay.words import counted
from worker.cli.calling import csv_rows, files, relay, terminal, waiting
from worker.cli.calling.estimate import estimate
from worker.cli.calling.terminal import note
from worker.errors import SetupError
from worker.settings import load_settings

MOST_COMPLAINTS = 20


def given(**flags: Any) -> dict[str, Any]:
    """The fields that the flags set."""
    fields = {name: value for name, value in flags.items() if value is not None}
    if "metadata" in fields:
        try:
            fields["metadata"] = csv_rows.json_value(fields["metadata"])
        except ValueError as error:
            raise SetupError(f"metadata: {error}") from None
    return fields


def ask_one(fields: Mapping[str, Any], dry_run: bool, wait: bool, as_json: bool) -> None:
    try:
        request = AskRequest.model_validate(fields)
    except ValidationError as error:
        raise SetupError(terminal.plain("; ".join(map(str, problems(error))))) from None
    if dry_run:
        _dry_run([request])
        return
    with relay.connected() as client:
        ask = client.ask(**fields)
        ask = waiting.wait_for_one(client, ask, quiet=as_json) if wait else ask
    terminal.print_ask(ask, as_json)
    if wait:
        raise typer.Exit(waiting.exit_code(ask))


def ask_file(
    data: bytes, encoding: str, flags: dict[str, Any], dry_run: bool, wait: bool, as_json: bool
) -> None:
    run = flags.pop("idempotency_key", "")
    try:
        rows = files.read(data, encoding, flags)
    except files.BadFile as error:
        _refuse(error.complaints, "nothing was enqueued")
    if not rows:
        raise SetupError("the file holds no asks")
    _note_repeats(rows)
    if dry_run:
        _dry_run([row.ask for row in rows])
        return
    with relay.connected() as client:
        asks = _enqueue(client, rows, run)
        asks = waiting.wait_for_all(client, asks, quiet=as_json) if wait else asks
    terminal.print_asks(asks, as_json)
    _note_warnings(asks)
    if wait:
        raise typer.Exit(max(map(waiting.exit_code, asks)))


def _dry_run(asks: Sequence[AskRequest]) -> None:
    needed = estimate(asks, load_settings().limits)
    terminal.print_json({"asks": asks, "estimate": needed})
    note(f"{counted(len(asks), 'ask')}, not sent. {needed}")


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
        raise SetupError(terminal.plain(f"{complaints[0]} ({outcome})"))
    for complaint in complaints[:MOST_COMPLAINTS]:
        note(complaint)
    if len(complaints) > MOST_COMPLAINTS:
        note(f"... and {len(complaints) - MOST_COMPLAINTS:,} more")
    raise SetupError(outcome)
