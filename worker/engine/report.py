"""A few words on where an ask stands, for logs and Flower. Never a prompt or an answer."""

from collections.abc import Sequence

from worker.rules.state import AskState
from worker.store.deliveries import Receipt
from worker.words import span

MAX_LINES = 5


def standing(ask: AskState, now: float) -> str:
    wait = _span((ask.due_at or now) - now)
    if ask.status == "queued":
        return f"queued, next try in {wait}" if ask.error else "queued"
    progress = f"{ask.received}/{ask.fields.min_responses} answers"
    if ask.error:
        progress = f"failed: {ask.error.code}"
    elif ask.settled:
        progress = f"{ask.status}, {progress}"
    elif not ask.reads:
        progress = f"open, {progress}"
    return f"{progress}, next read in {wait}" if ask.next_step == "poll" else progress


def delivery(receipt: Receipt, now: float) -> str:
    reply = receipt.attempt.status_code or receipt.attempt.error
    if receipt.due_at is not None:
        return f"webhook not delivered ({reply}), next try in {_span(receipt.due_at - now)}"
    return f"webhook {receipt.status} ({reply})"


def summary(lines: Sequence[tuple[str, str]]) -> str:
    """A task's result, from a line about each of the asks that it worked on."""
    if not lines:
        return "nothing to do yet"
    text = "; ".join(f"{ask_id}: {line}" for ask_id, line in lines[:MAX_LINES])
    return f"{text}; and {len(lines) - MAX_LINES} more" if lines[MAX_LINES:] else text


def _span(seconds: float) -> str:
    return f"{max(seconds, 0):.1f} s" if seconds < 10 else span(seconds)
