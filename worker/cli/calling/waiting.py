"""Waiting at a terminal: live on a screen, a line per change in a log."""

from collections.abc import Sequence

import typer
from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from askrelay import Ask, Client
from worker.cli.calling import terminal

NO_ANSWER, NOT_ASKED, INTERRUPTED = 3, 4, 130


def exit_code(ask: Ask) -> int:
    if ask.status in ("failed", "cancelled"):
        return NOT_ASKED
    return NO_ANSWER if ask.result is None or ask.result.answer is None else 0


def wait_for_one(client: Client, ask: Ask, quiet: bool) -> Ask:
    console = Console(stderr=True, quiet=quiet)
    try:
        with Live(console=console, transient=True, auto_refresh=False) as live:
            for seen in client.watch(ask):
                if console.is_interactive:
                    live.update(terminal.summary(seen), refresh=True)
                elif not seen.settled:
                    line = terminal.plain(seen.id) + "  " + terminal.progress(seen)
                    console.out(line, highlight=False)
    except KeyboardInterrupt:
        terminal.note(f"The ask goes on. To wait again: askrelay show {ask.id} --wait")
        raise typer.Exit(INTERRUPTED) from None
    return seen


def wait_for_all(client: Client, asks: Sequence[Ask]) -> list[Ask]:
    with progress_bar() as bar:
        settled = bar.track(client.as_settled(asks), len(asks), description="Settled")
        by_id = {ask.id: ask for ask in settled}
    return [by_id[ask.id] for ask in asks]


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_interactive)
