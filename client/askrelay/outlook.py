"""When a wait should end, in the same words at the terminal, in the console and over MCP."""

from collections.abc import Callable, Iterable
from datetime import datetime

from askrelay.models import MOST_COUNTED, Ask

When = Callable[[datetime], str]
"""Words for a moment to come, such as "at 17:43" or "in 5 min"."""

_READ_WAITS = ("READ_LIMIT", "PAUSED")
_ENDED_BY_ANSWERS = ("MAX_UNDECIDED", "MAX_OPEN")
_BLOCK_THE_QUEUE = ("SUBMIT_LIMIT", "PAUSED", *_ENDED_BY_ANSWERS)


def outlook(ask: Ask, when: When, queued: int | None = None) -> str | None:
    """Such as "2 asks wait; the next goes at 17:43". `queued` replaces the ask's own count."""
    if not (wait := ask.waiting_for):
        return None
    moment = when(wait.until) if wait.until else None
    if _waits_to_be_read(ask):
        return moment and f"checks for votes wait; the next is {moment}"
    if waits_for_owner(ask):
        return moment and f"the owner's time ends {moment}"
    if not _waits_in_the_queue(ask):
        return moment and f"it should move on {moment}"
    waiting = _asks_wait(queued or wait.queued, exact=bool(queued))
    if not moment:
        return waiting
    if wait.code in _ENDED_BY_ANSWERS:
        return f"{waiting}; the queue moves {moment}, or sooner if people answer"
    return f"{waiting}; the next goes {moment}"


def held_up(asks: Iterable[Ask]) -> list[Ask]:
    """The first ask that a limit or a pause keeps queued, and the first that one keeps unread."""
    asks = list(asks)
    firsts = (next(filter(waits, asks), None) for waits in (_waits_in_the_queue, _waits_to_be_read))
    return [ask for ask in firsts if ask]


def waits_for_owner(ask: Ask) -> bool:
    return _code(ask) == "OWNER"


def needs_votes(ask: Ask) -> bool:
    """It has none from the crowd yet, and no owner will be asked in their place."""
    return ask.voters == "crowd" and not (ask.settled or ask.responses or ask.ask_owner_seconds)


def _waits_in_the_queue(ask: Ask) -> bool:
    return ask.status == "queued" and _code(ask) in _BLOCK_THE_QUEUE


def _waits_to_be_read(ask: Ask) -> bool:
    return ask.status == "open" and _code(ask) in _READ_WAITS


def _code(ask: Ask) -> str | None:
    return ask.waiting_for.code if ask.waiting_for else None


def _asks_wait(count: int | None, exact: bool) -> str:
    if not count:
        return "asks wait"
    more = " or more" if count >= MOST_COUNTED and not exact else ""
    return "1 ask waits" if count == 1 else f"{count:,}{more} asks wait"
