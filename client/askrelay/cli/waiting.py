"""Waiting at a terminal: live on a screen, a line per change in a log."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import typer
from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress
from rich.text import Text

from askrelay import Ask, AskRelayError, Client, NotSettled
from askrelay.cli import relay, terminal
from askrelay.cli.errors import CommandError
from askrelay.operations import SETTLES_WITHIN
from askrelay.outlook import held_up, needs_votes
from askrelay.words import counted

NO_ANSWER, NOT_ASKED, INTERRUPTED = 3, 4, 130
WINDOW_FILLS_IN = 2
GRACE = SETTLES_WITHIN + relay.RETRY_FOR


def exit_code(ask: Ask) -> int:
    if ask.status in ("failed", "cancelled") and not (ask.latest and ask.latest.by == "owner"):
        return NOT_ASKED
    return NO_ANSWER if ask.latest is None or ask.latest.answer is None else 0


def wait_for_one(client: Client, ask: Ask, quiet: bool) -> Ask:
    console, said = Console(stderr=True, quiet=quiet), list[str]()
    again = f"The ask goes on. To wait again: askrelay show {ask.id} --wait"
    with _waiting(client, [ask], again) as longest, Live(console=console, transient=True) as live:
        for seen in client.watch(ask, longest):
            if console.is_interactive:
                live.update(Text(terminal.inert(terminal.described(seen, bars=True))))
            elif not seen.settled and not quiet:
                lines = [terminal.progress(seen), *terminal.situation(seen)]
                for line in lines:
                    if line not in said:
                        terminal.note(f"{seen.id}: {line}")
                said = lines
    if not seen.settled:
        raise _overdue(terminal.plain(ask.id))
    return seen


def wait_for_all(client: Client, asks: Sequence[Ask]) -> list[Ask]:
    console, columns = Console(stderr=True), ("Verdicts", BarColumn(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_interactive)
    again = "The asks go on. Run the same command to wait again: it asks nothing twice."
    with _waiting(client, asks, again) as longest, bar:
        with suppress(AskRelayError):  # The last ask waits longest, so it speaks for the rest.
            if held_up([last := client.wait(asks[-1], WINDOW_FILLS_IN)]):
                terminal.note(terminal.wait_line(last))
        for _ in bar.track(client.as_settled(asks, longest), len(asks)):
            pass
    # The first verdicts may have been revised while the last were awaited.
    return [client.get(ask) for ask in asks]


@contextmanager
def _waiting(client: Client, asks: Sequence[Ask], when_interrupted: str) -> Iterator[float]:
    """Gives the longest wait, counted from now, since the relay's clock may differ from ours."""
    try:
        with suppress(AskRelayError):  # It is only a hint.
            if any(map(needs_votes, asks)) and (hint := client.report(0, within=1).recent.warning):
                terminal.note(hint)
        yield max(ask.decide_within_seconds or math.inf for ask in asks) + GRACE
    except KeyboardInterrupt:
        terminal.note(when_interrupted)
        raise typer.Exit(INTERRUPTED) from None
    except NotSettled as error:
        raise _overdue(counted(len(error.asks), "ask")) from None


def _overdue(what: str) -> CommandError:
    return CommandError(
        f"no worker has kept the deadline of {what}: is the relay's worker running?"
    )
