"""An ask's next step, and when it is due."""

from dataclasses import replace

from askrelay.request import WEEK
from worker.asks import eager
from worker.asks.ask import AskState, Step
from worker.asks.timing import Timing, after


def queue(ask: AskState, due_at: float) -> AskState:
    # One failed try shows no outage: the retry may only be waiting on a limit of ours.
    give_up_at = ask.give_up_at if ask.failed_submits > 1 else None
    settle_by = min(ask.deadline, give_up_at or ask.deadline)
    step: Step | None = None if ask.reused_from else "submit"
    return replace(ask, next_step=step, due_at=due_at, settle_by=settle_by)


def plan_read(ask: AskState, now: float, timing: Timing) -> AskState:
    interval = read_interval(ask, timing)
    if interval is None:
        return rest(ask)
    if ask.claimed_at is not None:
        return ask
    if (in_vain := _in_vain_for(ask, now)) > WEEK:
        return rest(ask)
    due_at = after(now, max(interval, in_vain / 4))
    if not ask.settled:
        due_at = min(due_at, max(ask.deadline, now))
    return replace(ask, next_step="poll", due_at=due_at)


def rest(ask: AskState) -> AskState:
    if ask.claimed_at is not None and ask.next_step == "submit":
        # The lease stays: whether this POST made a question has still to be recorded.
        return ask
    return replace(ask, next_step=None, due_at=ask.owner_until, claimed_at=None)


def read_interval(ask: AskState, timing: Timing) -> float | None:
    """The scheduled wait before the ask's next read, or None if there is to be none."""
    if ask.open_until is None:
        return None
    if ask.status == "open":
        return eager.interval(ask, timing)
    watched = ask.status in ("consensus", "expired")
    return timing.late[ask.late_reads] if watched and ask.late_reads < len(timing.late) else None


def _in_vain_for(ask: AskState, now: float) -> float:
    """Reads that no schedule ends thin out: failing late ones, and those of an expired question."""
    if ask.settled_at and ask.read_error:
        return now - max(ask.settled_at, ask.last_seen_at or 0)
    return now - ask.expires_at if ask.owner_until and ask.expires_at else 0
