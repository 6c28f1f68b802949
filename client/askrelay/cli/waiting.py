"""Waiting at a terminal: live on a screen, a line per change in a log."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress

import typer
from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from askrelay import Ask, AskRelayError, Client, NotSettled
from askrelay.cli import news, relay, terminal
from askrelay.cli.errors import CommandError
from askrelay.operations import SETTLES_WITHIN
from askrelay.outlook import needs_votes
from askrelay.words import counted

NO_ANSWER, NOT_ASKED, INTERRUPTED = 3, 4, 130
GRACE = SETTLES_WITHIN + relay.RETRY_FOR


def exit_code(ask: Ask) -> int:
    if ask.status in ("failed", "cancelled") and not (ask.latest and ask.latest.by == "owner"):
        return NOT_ASKED
    return NO_ANSWER if ask.latest is None or ask.latest.answer is None else 0


def wait_for_one(client: Client, ask: Ask, quiet: bool) -> Ask:
    console, before = Console(stderr=True, quiet=quiet), None
    try:
        _say_if_nobody_is_there(client, [ask])
        with Live(console=console, transient=True, auto_refresh=False) as live:
            for seen in client.watch(ask, _longest_wait([ask])):
                if console.is_interactive:
                    live.update(terminal.summary(seen), refresh=True)
                elif not seen.settled:
                    for line in _log_lines(seen, before):
                        console.out(f"{terminal.plain(seen.id)}  {line}", highlight=False)
                before = seen
    except KeyboardInterrupt:
        terminal.note(f"The ask goes on. To wait again: askrelay show {ask.id} --wait")
        raise typer.Exit(INTERRUPTED) from None
    if not seen.settled:
        raise _overdue(terminal.plain(ask.id))
    return seen


def wait_for_all(client: Client, asks: Sequence[Ask], quiet: bool) -> list[Ask]:
    bar = progress_bar()

    def say(line: str) -> None:
        bar.console.out(line, highlight=False)

    try:
        _say_if_nobody_is_there(client, asks)
        with bar, nullcontext() if quiet else news.reporting(asks, say):
            settled = client.as_settled(asks, _longest_wait(asks))
            for _ in bar.track(settled, len(asks), description="Verdicts"):
                pass
    except KeyboardInterrupt:
        terminal.note("The asks go on. Run the same command to wait again: it asks nothing twice.")
        raise typer.Exit(INTERRUPTED) from None
    except NotSettled as error:
        raise _overdue(counted(len(error.asks), "ask")) from None
    # The first verdicts may have been revised while the last were awaited.
    return [client.get(ask) for ask in asks]


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_interactive)


def _say_if_nobody_is_there(client: Client, asks: Sequence[Ask]) -> None:
    with suppress(AskRelayError):  # It is only a hint.
        if any(map(needs_votes, asks)) and (hint := client.report(0, within=1).recent.warning):
            terminal.note(hint)


def _longest_wait(asks: Sequence[Ask]) -> float:
    """Counted from now and not from `created_at`, since the relay's clock may differ from ours."""
    return max(ask.decide_within_seconds or math.inf for ask in asks) + GRACE


def _overdue(what: str) -> CommandError:
    return CommandError(
        f"no worker has kept the deadline of {what}: is the relay's worker running?"
    )


def _log_lines(ask: Ask, before: Ask | None) -> Iterator[str]:
    """What has changed. A read that found nothing new is not worth a line."""
    if ask.answer_url and not (before and before.answer_url):
        yield terminal.plain(terminal.invitation(ask))
    for problem in (*ask.warnings, ask.read_error):
        if problem and not (before and problem in (*before.warnings, before.read_error)):
            yield terminal.plain(f"{problem.code}: {problem.message}")
    if not before or _standing(ask) != _standing(before):
        yield terminal.plain("; ".join(filter(None, [_standing(ask), terminal.reads(ask)])))


def _standing(ask: Ask) -> str:
    why = f"; waiting: {terminal.wait_line(ask)}" if ask.waiting_for else ""
    return terminal.progress(ask) + why
