"""Many asks at once: a table on a screen, and five tab-separated cells each in a pipe."""

import sys
from collections.abc import Iterator, Sequence

from rich.table import Table
from rich.text import Text

from askrelay import verdicts
from askrelay.cli import terminal
from askrelay.cli.terminal import note, plain
from askrelay.models import Ask
from askrelay.outlook import waits_for_owner

MOST_ANSWERS = 5
ANSWER_WIDTH = 40


def print_asks(asks: Sequence[Ask], as_json: bool) -> None:
    if as_json:
        terminal.print_json({"asks": asks})
    elif not asks:
        note("No asks.")
    elif sys.stdout.isatty():
        terminal.new_console().print(_table(asks))
    else:
        _print_cells(asks)


def _print_cells(asks: Sequence[Ask]) -> None:
    """Programs take the fourth cell for an answer, so remarks go to standard error."""
    terminal.tolerate_any_character()
    for ask in asks:
        answer = ask.result.answer if ask.result else None
        cells = ask.id, ask.status, _votes(ask), answer or "-", ask.prompt
        print("\t".join(map(plain, cells)))
    sys.stdout.flush()
    for ask in asks:
        remarks = list(_remarks(ask))
        if set(verdicts.marks(ask)) - {"fallback"} or _differing(ask):
            remarks.insert(0, _verdict(ask))
        if remarks:
            note(f"{ask.id}: {'; '.join(remarks)}")


def _table(asks: Sequence[Ask]) -> Table:
    table = Table(box=None, pad_edge=False, expand=True)
    for name in ("ID", "STATUS", "VOTES"):
        table.add_column(name, no_wrap=True)
    table.add_column("ANSWER", overflow="fold", ratio=1)
    table.add_column("PROMPT", no_wrap=True, ratio=1)
    for ask in asks:
        about = "; ".join(filter(None, [_verdict(ask), *_remarks(ask)])) or "-"
        cells = [Text(plain(cell)) for cell in (ask.id, ask.status, _votes(ask), about, ask.prompt)]
        cells[1].stylize(terminal.COLOURS.get(ask.status, ""))
        table.add_row(*cells)
    return table


def _votes(ask: Ask) -> str:
    return f"{len(ask.responses)}/{ask.min_responses}"


def _verdict(ask: Ask) -> str:
    if not (result := verdicts.latest(ask)):
        return ""
    text = verdicts.headline(ask) or ""
    if result.answer:
        text = text.replace(result.answer, _short(result.answer), 1)
    if result.source == "crowd" and result.probability is not None:
        text += f", probability {verdicts.percent(result.probability)}"
    return f"{text}: {' | '.join(answers)}" if (answers := _differing(ask)) else text


def _differing(ask: Ask) -> list[str]:
    """The first few text answers, if they did not agree."""
    result = verdicts.latest(ask)
    if ask.options or not result or not verdicts.disagreement(result):
        return []
    answers = [_short(row.answer) for row in result.tally]
    return [*answers[:MOST_ANSWERS], "..."] if answers[MOST_ANSWERS:] else answers


def _short(answer: str) -> str:
    return f"{answer[: ANSWER_WIDTH - 3]}..." if answer[ANSWER_WIDTH:] else answer


def _remarks(ask: Ask) -> Iterator[str]:
    if waits_for_owner(ask):
        yield "waits for the owner"
    if ask.reused_from:
        yield f"shares the question of {ask.reused_from}"
    if ask.read_error:
        yield "the latest read failed"
    for warning in ask.warnings:
        yield "never posted" if warning.code == "NOT_POSTED" else f"warning {warning.code}"
