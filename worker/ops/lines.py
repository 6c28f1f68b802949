"""A few words on what became of an ask, for the logs and Flower. Never a prompt or an answer."""

from askrelay.models import Reason
from askrelay.words import span
from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.asks.outcomes import NoSuchQuestion, Trouble, Uncertain
from worker.webhooks.attempts import DeliveryChange

BROKER_FAULTS = {
    "down": "the broker takes no messages",
    "stalled": "the broker takes messages, but none arrives",
}


def changed(change: Change, now: float) -> str:
    ask = change.ask
    line = standing(ask, now)
    if change.event == "ask.revised":
        line = f"revised after {line}"
    if trouble := call_trouble(change):
        line = f"{trouble}; {line}"
    return line


def call_trouble(change: Change) -> str | None:
    """How the call failed, if it did. The service's own words can quote the prompt: none here."""
    call = "read" if change.before.question_id else "submit"
    match change.outcome:
        case NoSuchQuestion():
            return "read failed (the service does not know the question)"
        case Trouble(message, status=status):
            how = "uncertain" if isinstance(change.outcome, Uncertain) else "failed"
            unreadable = ", unreadable" if status and status < 300 else ""
            return f"{call} {how} ({f'HTTP {status}{unreadable}' if status else message})"
    return None


def standing(ask: AskState, now: float) -> str:
    question = ask.question
    wait, received = _span((question.due_at or now) - now), question.received
    if ask.state == "queued":
        sharing = f", sharing the question of {ask.reused_from}" if ask.reused_from else ""
        return f"queued{sharing}" + (f", next try in {wait}" if question.submit_error else "")
    if ask.owner_until:
        return f"open, {received} answers, waiting {_span(ask.owner_until - now)} for the owner"
    if ask.error:
        return f"failed: {ask.error.code}"
    if not question.expires_at:
        return f"{ask.status}, not posted"
    progress = f"{ask.status}, {received}/{ask.fields.min_responses} answers"
    if not ask.watching:
        return progress
    return f"{progress}, next read {'for late answers ' if ask.settled else ''}in {wait}"


def unchanged(ask: AskState, waiting_for: Reason | None, now: float) -> str:
    """For an ask that a task named, but made or recorded no call for."""
    return f"unchanged: {standing(ask, now)}" + (f" ({waiting_for.code})" if waiting_for else "")


def attempted(change: DeliveryChange, now: float) -> str:
    reply = change.attempt.status_code or change.attempt.error
    if change.due_at is not None:
        return f"webhook not delivered ({reply}), next try in {_span(change.due_at - now)}"
    return f"webhook {change.status} ({reply})"


def _span(seconds: float) -> str:
    return f"{max(seconds, 0):.1f} s" if seconds < 10 else span(seconds)
