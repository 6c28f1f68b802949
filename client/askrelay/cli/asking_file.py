"""What `askrelay ask --file` does."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import typer

from askrelay import Ask, AskRelayError, AskRequest, Client
from askrelay.cli import listing, relay, waiting
from askrelay.cli.asking import Mode, dry_run
from askrelay.cli.errors import CommandError
from askrelay.cli.saving import Destination
from askrelay.cli.sheet import columns, files, keys, rerun
from askrelay.cli.sheet.json_lines_file import JsonLinesFile
from askrelay.cli.sheet.report import BadFile, place
from askrelay.cli.terminal import note, plain
from askrelay.outgoing import place_in_batch
from askrelay.request import Problem
from askrelay.words import counted

MOST_LINES = 20
LONGEST_IN_TALLY = 600
"""So that 50 answers fit the 32,767 characters of a cell in Excel."""
CSV_NAMES, JSON_NAMES = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")


def ask_file(
    data: bytes,
    encoding: str,
    flags: dict[str, Any],
    keep: Collection[str],
    out: Destination | None,
    mode: Mode,
) -> None:
    run = flags.pop("idempotency_key", "")
    try:
        file = files.read(data, encoding, flags, keep)
    except BadFile as error:
        _refuse(error.complaints, "nothing was enqueued")
    if not file.asks:
        _note_first(file.report.notes)
        raise CommandError("the file holds no asks")
    _note_reading(file)
    if out:
        _check_out(file, out)
    if mode.dry_run:
        dry_run(list(file.asks.values()), mode)
        return
    rows = list(keys.keyed(file.asks.values(), run))
    sheets = [file, *(_last_output(file, out, flags, keep) if out else ())]
    earlier_ids = {row.ask_id for sheet in sheets for row in sheet.asked.values()}
    with relay.connected() as client:
        for sheet in () if run else sheets:
            if why := rerun.other_flags(client, sheet.asks, sheet.asked):
                _refuse([why], "nothing was enqueued")
        _withdraw(client, list(rerun.left_behind(client, earlier_ids, rows, anew=bool(run))))
        asks = _enqueue(client, rows, list(file.asks), earlier_ids)
        if mode.wait and not all(ask.settled for ask in asks):
            if out:  # A row that is mended after an interrupt must name the ask to withdraw.
                _save(file, asks, out)
            asks = waiting.wait_for_all(client, asks)
    # The file comes first: a reader of the list may close the pipe early.
    if out:
        _save(file, asks, out)
        waits = sum(not ask.settled for ask in asks)
        later = f" {waits:,} with no verdict yet; run it again to fill them in." if waits else ""
        note(f"Wrote {counted(len(asks), 'row')} to {out.name}.{later}")
    listing.print_asks(asks, mode.as_json)
    _note_warnings(asks)
    if mode.wait:
        raise typer.Exit(max(map(waiting.exit_code, asks)))


def _note_reading(file: files.AskFile) -> None:
    _note_first(file.report.notes)
    if own := list(file.report.own_columns):
        note(f"Your own columns, which are not sent: {', '.join(own):.1000}")
    if repeats := len(file.asks) - len(set(map(keys.fingerprint, file.asks.values()))):
        note(f"The file has {counted(repeats, 'repeated row')}; each copy is an ask of its own.")


def _check_out(file: files.AskFile, out: Destination) -> None:
    is_json = isinstance(file.source, JsonLinesFile)
    if out.name.lower().endswith(CSV_NAMES if is_json else JSON_NAMES):
        form = "JSON Lines" if is_json else "CSV"
        raise CommandError(f"--out writes {form}, as --file is, so {out.name} is the wrong name")
    own = {heading.lower() for heading in file.report.own_columns}
    for name in filter(own.__contains__, columns.ADDED):
        note(f"Your column {name} is kept; the relay's is called {columns.PREFIX}{name}.")


def _last_output(
    file: files.AskFile, out: Destination, flags: dict[str, Any], keep: Collection[str]
) -> Iterator[files.AskFile]:
    """What `--out` last wrote, unless most of its rows are gone, as another sheet's are."""
    with suppress(BadFile):
        last = files.read(out.contents(), "utf-8", flags, keep)
        then, now = (set(map(keys.fingerprint, each.asks.values())) for each in (last, file))
        if 2 * len(then & now) >= len(then):
            yield last


def _withdraw(client: Client, asks: Sequence[Ask]) -> None:
    said = []
    for ask in asks:
        if rerun.can_withdraw(ask):
            ask = client.cancel(ask)
        fate = "cancelled" if rerun.can_withdraw(ask) else "already asked"
        said.append(f"{ask.id} is no longer in the file, and was {fate}: {ask.prompt:.100}")
    _note_first(said)


def _enqueue(
    client: Client, rows: Sequence[AskRequest], lines: Sequence[int], earlier_ids: Collection[str]
) -> list[Ask]:
    # A batch's reply does not mark repeats. This tells them apart by the relay's own clock.
    newest = next(client.list(limit=1), None)
    try:
        asks = client.ask_many(rows)
    except AskRelayError as error:
        outcome = f"{len(error.asks):,} of {len(lines):,} enqueued; run it again for the rest"
        _refuse([_by_line(problem, lines) for problem in error.problems] or [str(error)], outcome)
    asks = [rerun.restored(client, *each, earlier_ids) for each in zip(rows, asks, strict=True)]
    old = sum(ask.created_at <= newest.created_at for ask in asks) if newest else 0
    before = f" {old:,} had been asked before; a new --idempotency-key asks them anew."
    note(f"Enqueued {counted(len(asks) - old, 'ask')}.{before if old else ''}")
    return asks


def _save(file: files.AskFile, asks: Sequence[Ask], out: Destination) -> None:
    by_line = dict(zip(file.asks, map(_added_cells, asks), strict=True))
    with out.replacing() as stream:
        stream.write(file.source.with_verdicts(by_line))


def _added_cells(ask: Ask) -> dict[str, object]:
    cells: dict[str, object] = dict.fromkeys(columns.ADDED)
    warnings = "|".join(warning.code for warning in ask.warnings)
    cells |= {columns.MARKER: ask.id, "status": ask.status, "warnings": warnings or None}
    if now := ask.latest:
        tally = (f"{row.answer:.{LONGEST_IN_TALLY}} ({row.votes})" for row in now.tally)
        cells |= {
            "answer": now.answer,
            "source": now.by,
            "verdict": now.summary,
            "probability": now.probability if now.leader == now.answer else None,
            "tally": " | ".join(tally),
        }
    return cells


def _note_warnings(asks: Sequence[Ask]) -> None:
    messages = Counter(warning.message for ask in asks for warning in ask.warnings)
    for message, count in messages.items():
        note(f"Warning for {counted(count, 'ask')}: {message}")


def _by_line(problem: Problem, lines: Sequence[int]) -> str:
    if not (found := place_in_batch(problem)):
        return str(problem)
    index, column = found
    return f"{place(lines[index], column)}: {problem.message}"


def _note_first(lines: Sequence[str]) -> None:
    for line in lines[:MOST_LINES]:
        note(line)
    if len(lines) > MOST_LINES:
        note(f"... and {len(lines) - MOST_LINES:,} more")


def _refuse(complaints: Sequence[str], outcome: str) -> NoReturn:
    if len(complaints) == 1:
        raise CommandError(plain(f"{complaints[0]} ({outcome})"))
    _note_first(complaints)
    raise CommandError(outcome)
