"""When a wait should end, in the same words at the terminal, in the console and over MCP."""

from collections.abc import Callable, Iterable
from datetime import datetime

from askrelay.models import MOST_COUNTED, Ask
from askrelay.words import counted

_ENDED_BY_ANSWERS = ("MAX_UNDECIDED", "MAX_OPEN")
_LIMITS = ("SUBMIT_LIMIT", "READ_LIMIT", "PAUSED", *_ENDED_BY_ANSWERS)


def outlook(ask: Ask, when: Callable[[datetime], str], queued: int | None = None) -> str | None:
    """Such as "2 asks wait; the next goes at 17:43". `queued` replaces the ask's own count."""
    wait = ask.waiting_for
    if not wait or not wait.until or wait.code not in ("OWNER", *_LIMITS):
        return None
    if wait.code == "OWNER":
        return f"the owner's time ends {when(wait.until)}"
    if ask.status == "open":
        return f"checks for votes wait; the next is {when(wait.until)}"
    count = queued or wait.queued or 1
    least = "at least " if count == MOST_COUNTED else ""
    sooner = ", or sooner if people answer" if wait.code in _ENDED_BY_ANSWERS else ""
    waiting = counted(count, "ask waits", "asks wait")
    return f"{least}{waiting}; the next goes {when(wait.until)}{sooner}"


def held_up(asks: Iterable[Ask]) -> list[Ask]:
    """One ask that a limit or a pause keeps queued, and one that it keeps unread."""
    held = (ask for ask in asks if outlook(ask, str) and not waits_for_owner(ask))
    return list({ask.status: ask for ask in held}.values())


def waits_for_owner(ask: Ask) -> bool:
    return ask.waiting_for is not None and ask.waiting_for.code == "OWNER"


def needs_votes(ask: Ask) -> bool:
    """It has none from the crowd yet, and no owner will be asked in their place."""
    return ask.voters == "crowd" and not (ask.settled or ask.responses or ask.ask_owner_seconds)
