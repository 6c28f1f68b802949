"""Many asks at once: a table on a screen, and five tab-separated cells each in a pipe."""

import sys
from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from askrelay.cli.terminal import note, plain, print_json
from askrelay.models import Ask
from askrelay.outlook import waits_for_owner
from askrelay.words import cut

ANSWER_WIDTH = 40


def print_asks(asks: Sequence[Ask], as_json: bool) -> None:
    if as_json:
        print_json({"asks": asks})
        return
    if not asks:
        note("No asks.")
    elif sys.stdout.isatty():
        _print_table(asks)
    else:
        _print_cells(asks)
    if any(ask.simulated and ask.responses for ask in asks):
        note("The crowd's votes are simulated.")


def _print_table(asks: Sequence[Ask]) -> None:
    narrow = (Column(name, no_wrap=True) for name in ("ID", "STATUS", "VOTES"))
    wide = Column("ANSWER", overflow="fold", ratio=1), Column("PROMPT", no_wrap=True, ratio=1)
    table = Table(*narrow, *wide, box=None, pad_edge=False, expand=True)
    for ask in asks:
        table.add_row(*map(Text, _cells(ask, _headline(ask))))
    Console().print(table)


def _print_cells(asks: Sequence[Ask]) -> None:
    """Programs take the fourth cell for an answer, so a change of it is noted on stderr."""
    for ask in asks:
        print(*_cells(ask, ask.latest.answer if ask.latest else None), sep="\t", flush=True)
        if ask.latest and ask.latest.revision:
            note(f"{ask.id} was revised. {ask.latest.summary}")


def _cells(ask: Ask, answer: str | None) -> list[str]:
    votes = f"{len(ask.responses)}/{ask.min_responses}"
    return [plain(cell) for cell in (ask.id, ask.status, votes, answer or "-", ask.prompt)]


def _headline(ask: Ask) -> str | None:
    """The verdict and who gave it, such as "Yes (owner, revised)"."""
    if not (now := ask.latest):
        return "waits for the owner" if waits_for_owner(ask) else None
    revised = ", revised" if now.revision else ""
    return now.answer and f"{cut(now.answer, ANSWER_WIDTH)} ({now.by}{revised})"
