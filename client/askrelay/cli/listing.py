"""Many asks at once: a table on a screen, and five tab-separated cells each in a pipe."""

import sys
from collections.abc import Iterator, Sequence

from rich.table import Table
from rich.text import Text

from askrelay.cli import terminal
from askrelay.cli.terminal import note, plain
from askrelay.models import Ask, Latest
from askrelay.outlook import waits_for_owner
from askrelay.verdicts import headline
from askrelay.words import cut

MOST_ANSWERS = 5
ANSWER_WIDTH = 40
WIDE = 120
"""A narrower screen has no room for the summary."""


def print_asks(asks: Sequence[Ask], as_json: bool) -> None:
    if as_json:
        terminal.print_json({"asks": asks})
    elif not asks:
        note("No asks.")
    elif sys.stdout.isatty():
        console = terminal.new_console()
        console.print(_table(asks, wide=console.width >= WIDE))
    else:
        _print_cells(asks)
    if not as_json and any(ask.simulated and ask.responses for ask in asks):
        note("The crowd's votes are simulated.")


def _print_cells(asks: Sequence[Ask]) -> None:
    """Programs take the fourth cell for an answer, so remarks go to standard error."""
    terminal.tolerate_any_character()
    for ask in asks:
        answer = ask.latest.answer if ask.latest else None
        cells = ask.id, ask.status, _votes(ask), answer or "-", ask.prompt
        print("\t".join(map(plain, cells)))
    sys.stdout.flush()
    for ask in asks:
        remarks = list(_remarks(ask))
        if ask.latest and not _speaks_for_itself(ask, ask.latest):
            remarks.insert(0, _verdict(ask))
        if remarks:
            note(f"{ask.id}: {'; '.join(remarks)}")


def _table(asks: Sequence[Ask], wide: bool) -> Table:
    table = Table(box=None, pad_edge=False, expand=True)
    for name in ("ID", "STATUS", "VOTES"):
        table.add_column(name, no_wrap=True)
    table.add_column("ANSWER", overflow="fold", ratio=1)
    table.add_column("PROMPT", no_wrap=True, ratio=1)
    for ask in asks:
        verdict = _verdict(ask) if wide else cut(headline(ask) or "", ANSWER_WIDTH)
        about = "; ".join(filter(None, [verdict, *_remarks(ask)])) or "-"
        cells = [Text(plain(cell)) for cell in (ask.id, ask.status, _votes(ask), about, ask.prompt)]
        cells[1].stylize(terminal.COLOURS.get(ask.status, ""))
        table.add_row(*cells)
    return table


def _votes(ask: Ask) -> str:
    return f"{len(ask.responses)}/{ask.min_responses}"


def _speaks_for_itself(ask: Ask, now: Latest) -> bool:
    """The answer's cell says it all: the voters' choice still leads, or nobody had a say."""
    if now.revision or now.by == "owner":
        return False
    return not ask.responses or (now.by == ask.voters and now.leader == now.answer)


def _verdict(ask: Ask) -> str:
    if not (now := ask.latest):
        return ""
    text = f"{cut(now.answer, ANSWER_WIDTH)} - {now.summary}" if now.answer else now.summary
    if ask.options or now.by == ask.voters or not now.tally:
        return text
    answers = [cut(row.answer, ANSWER_WIDTH) for row in now.tally[:MOST_ANSWERS]]
    more = " | ..." if now.tally[MOST_ANSWERS:] else ""
    who = "the team" if ask.voters == "team" else "strangers"
    return f"{text} Here is what {who} wrote: {' | '.join(answers)}{more}"


def _remarks(ask: Ask) -> Iterator[str]:
    if waits_for_owner(ask):
        yield "waits for the owner"
    elif ask.voters == "team" and not ask.settled:
        yield "waits for the team"
    if ask.reused_from:
        yield f"shares the question of {ask.reused_from}"
    if ask.read_error:
        yield "could not fetch responses"
    for warning in ask.warnings:
        yield "never posted" if warning.code == "NOT_POSTED" else f"warning {warning.code}"
