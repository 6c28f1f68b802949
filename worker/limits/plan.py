"""What an ask is waiting for, as its caller is told."""

from dataclasses import dataclass

from askrelay.models import Wait
from worker.asks.ask import AskState, clock, utc, utc_or_none
from worker.limits.allocation import is_last_read
from worker.limits.allowance import Allowance, Limits, Rate, Usage, submit_room
from worker.limits.order import Ticket
from worker.limits.window import Window

TAKE_UP_SECONDS = 2
"""A read that the allowance has just made room for waits this long at most for the sweeper."""


@dataclass(frozen=True)
class WindowUse:
    window: Window
    turns_used: Usage
    """What would count against the other limits, had the window never held an ask."""
    frees_at: float | None
    """When the window will have room again, if no response comes before then."""


def queued(ask: AskState, in_line: Wait, now: float) -> Wait:
    """Why a queued ask is not yet submitted. `in_line` is the limit or pause that holds it."""
    if ask.claimed_at:
        return Wait(code="SUBMITTING", message="it is being sent to the service")
    if ask.post_by is not None and ask.post_by <= now:
        message = "an ask with this little time left will expire unposted (ASKRELAY_MAX_UNDECIDED)"
        return Wait(code="MAX_UNDECIDED", message=message)
    if ask.error and ask.due_at and ask.due_at > now and in_line.code != "PAUSED":
        message = f"next try at {clock(ask.due_at)}: {ask.error.message}"
        return Wait(code="RETRY", message=message, until=utc(ask.due_at))
    return in_line


def in_line(
    ask: Ticket,
    allowance: Allowance,
    usage: Usage,
    use: WindowUse | None,
    limits: Limits,
    now: float,
) -> Wait:
    """A pause or a limit that is reached, else the window, else the limit that delays its turn."""
    room, wait = submit_room(allowance, usage, limits, now)
    if use is None or (not room and wait.code != "TURN"):
        return wait
    if not use.window.has_place(ask):
        return for_a_place(use.window.size, use.frees_at)
    if not ask.held and not use.window.turns and not use.window.may_jump(ask):
        return submit_room(allowance, use.turns_used, limits, now)[1]
    return wait


def for_a_place(size: int, until: float | None = None) -> Wait:
    message = f"at most {size} ordinary undecided questions may be out (ASKRELAY_MAX_UNDECIDED)"
    return Wait(code="MAX_UNDECIDED", message=message, until=utc_or_none(until))


def for_the_owner(until: float) -> Wait:
    return Wait(
        code="OWNER",
        message="the crowd gave no verdict, so it waits for the owner",
        until=utc(until),
    )


def for_a_read(ask: AskState, allowance: Allowance, rate: Rate | None, now: float) -> Wait | None:
    """Why an open ask's read is not being made, if it is due."""
    if ask.claimed_at or not ask.due_at or ask.due_at > now:
        return None
    if (until := allowance.reads_paused_until) > now:
        message = f"reads are paused until {clock(until)}: {allowance.reads_paused_why}"
        return Wait(code="PAUSED", message=message, until=utc(until))
    if not rate:
        return None
    usable = rate.burst - (0 if is_last_read(ask, now) else rate.reserve)
    room_at = allowance.reads_paid_until - (usable - 1) * rate.spacing
    if room_at <= max(ask.due_at, now - TAKE_UP_SECONDS):
        return None
    message = f"at most {rate.count} reads in {rate.seconds:g} s (ASKRELAY_READ_LIMIT)"
    return Wait(code="READ_LIMIT", message=message, until=utc(max(room_at, now)))
