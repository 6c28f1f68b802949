"""Asks as a terminal shows them. Text from callers and strangers is never markup or a control."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from pydantic_core import to_jsonable_python
from rich.bar import Bar
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from askrelay.models import Ask, Attempt, Result, TallyRow, TrackedEvent
from askrelay.outlook import outlook
from worker.rules.verdict import verdict

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
COLOURS = {"consensus": "green", "completed": "green", "expired": "yellow", "failed": "red"}
BAR_WIDTH = 20


def plain(text: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    return CONTROLS.sub("\ufffd", " ".join(text.split()))


def note(text: str) -> None:
    """Print to stderr, so that piped output stays clean."""
    print(plain(text), file=sys.stderr, flush=True)


def json_text(value: object, indent: int | None = None) -> str:
    """In ASCII, which escapes every control character and suits every locale."""
    return json.dumps(value, default=to_jsonable_python, indent=indent)


def print_json(value: object) -> None:
    print(json_text(value, indent=2))


def print_ask(ask: Ask, as_json: bool, events: Sequence[TrackedEvent] | None = None) -> None:
    if as_json:
        print_json(ask if events is None else {**ask.model_dump(mode="json"), "events": events})
        return
    console = _console()
    console.print(summary(ask, console.is_terminal), soft_wrap=not console.is_terminal)
    if events is not None and ask.settled:
        for line in _whereabouts(ask):
            console.print(Text(line), soft_wrap=True)
    for event in events or ():
        console.print(Text("\n".join(["", *_event_lines(event)])), soft_wrap=True)


def print_asks(asks: Sequence[Ask], as_json: bool) -> None:
    if as_json:
        print_json({"asks": asks})
    elif not asks:
        note("No asks.")
    elif sys.stdout.isatty():
        _console().print(_table(asks))
    else:
        _tolerate_any_character()
        for ask in asks:
            print("\t".join(_cells(ask)))


def summary(ask: Ask, bars: bool = True) -> RenderableType:
    tally = verdict(ask, ask.responses).tally
    votes = _bars(tally, ask.min_responses) if bars else Group(*map(_vote_line, tally))
    heading = Text.assemble(plain(ask.id), "  ", (progress(ask), COLOURS.get(ask.status, "")))
    return Group(heading, Text(plain(ask.prompt), "bold"), votes, *map(Text, _outcome(ask)))


def progress(ask: Ask) -> str:
    sandbox = " (simulated)" if ask.simulated else ""
    return f"{ask.status}, {len(ask.responses)} of {ask.min_responses} responses{sandbox}"


def wait_line(ask: Ask) -> str:
    """What the ask waits for, and when that should end. Empty if it does not wait."""
    if not ask.waiting_for:
        return ""
    when = outlook(ask, lambda moment: f"at {_local(moment, '%H:%M')}")
    return f"{when}. Reason: {ask.waiting_for.message}" if when else ask.waiting_for.message


def reads(ask: Ask) -> str:
    moments = {"last read": ask.last_read_at, "next read": ask.next_read_at}
    return ", ".join(f"{name} {_local(at, '%H:%M:%S')}" for name, at in moments.items() if at)


def invitation(ask: Ask) -> str:
    return f"Anyone can answer at {ask.answer_url}"


def _console() -> Console:
    _tolerate_any_character()
    return Console(highlight=False)


def _tolerate_any_character() -> None:
    """An answer may hold characters that the output's encoding lacks."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


def _bars(tally: Iterable[TallyRow], most: int) -> Table:
    table = Table.grid(
        Column(justify="right"), Column(width=BAR_WIDTH), Column(overflow="fold"), padding=(0, 1)
    )
    for row in tally:
        bar = Bar(most, 0, row.votes, color="cyan", bgcolor="grey23")
        table.add_row(f"{row.votes:>3}", bar, Text(plain(row.answer)))
    return table


def _vote_line(row: TallyRow) -> Text:
    return Text(f"{row.votes:>3}  {plain(row.answer)}")


def _outcome(ask: Ask) -> Iterator[str]:
    if ask.waiting_for:
        yield f"Waiting: {plain(wait_line(ask))}"
    if not ask.settled:
        yield from _whereabouts(ask)
    for warning in ask.warnings:
        yield f"Warning: {plain(warning.message)}"
    if ask.error:
        yield plain(f"Error: {ask.error.message} ({ask.error.code})")
    if ask.result:
        yield f"Answer: {_answer(ask.result)}"
    if ask.revised_result:
        yield f"Revised by late answers: {_answer(ask.revised_result)}"


def _whereabouts(ask: Ask) -> Iterator[str]:
    if ask.answer_url and ask.watching:
        yield plain(invitation(ask))
    if text := reads(ask):
        yield text[0].upper() + text[1:]


def _answer(result: Result) -> str:
    if result.answer is None:
        return f"none ({result.strength} votes, and no fallback)"
    if result.source == "fallback":
        return f"{plain(result.answer)} (your fallback; {result.strength} votes)"
    guess = {True: ", as you guessed", False: ", against your guess", None: ""}
    agreement = f"{result.agreement or 0:.0%} agree{guess[result.matches_fallback]}"
    return f"{plain(result.answer)} (the crowd, {result.strength}: {agreement})"


def _event_lines(event: TrackedEvent) -> Iterator[str]:
    delivery = event.delivery
    state = f"webhook {delivery.status}" if delivery else "no callback"
    yield f"{_time(event.timestamp)}  {event.type}  {event.id}  {state}"
    if delivery:
        yield from map(_attempt_line, delivery.attempts)
        if delivery.next_attempt_at:
            yield f"{_time(delivery.next_attempt_at)}    next attempt"


def _attempt_line(attempt: Attempt) -> str:
    outcome = f"HTTP {attempt.status_code}" if attempt.status_code else attempt.error
    reply = f": {attempt.response}" if attempt.response else ""
    return f"{_time(attempt.at)}    " + plain(f"{outcome} in {attempt.duration_ms} ms{reply}")


def _table(asks: Iterable[Ask]) -> Table:
    table = Table(box=None, pad_edge=False, expand=True)
    for name in ("ID", "STATUS", "VOTES"):
        table.add_column(name, no_wrap=True)
    table.add_column("ANSWER", no_wrap=True, ratio=1)
    table.add_column("PROMPT", no_wrap=True, ratio=2)
    for ask in asks:
        cells = [Text(cell) for cell in _cells(ask)]
        cells[1].stylize(COLOURS.get(ask.status, ""))
        if any(warning.code == "NOT_POSTED" for warning in ask.warnings):
            cells[2] = Text("never posted")
        table.add_row(*cells)
    return table


def _cells(ask: Ask) -> list[str]:
    answer = ask.result.answer if ask.result else None
    votes = f"{len(ask.responses)}/{ask.min_responses}"
    return [plain(cell) for cell in (ask.id, ask.status, votes, answer or "-", ask.prompt)]


def _local(moment: datetime, form: str) -> str:
    """In this terminal's time zone, with the date unless it is today's."""
    local = moment.astimezone()
    today = local.date() == datetime.now().astimezone().date()
    return f"{local:{form}}" if today else f"{local:{form} on %d %b}"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
