"""How an ask moves, given how its question stands: it settles once, and for good."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from askrelay.models import AskFields, EventType, Reason, Status
from worker.asks import schedule
from worker.asks.ask import REVISABLE, AskState
from worker.asks.question import NO_AGENT, Question, QuestionBody
from worker.asks.sharing import question_key
from worker.asks.timing import LAST_READ_GRACE, Timing
from worker.asks.verdict import Verdict, own_guess, revises
from worker.privacy.masking import Screened

NOT_READ = Reason(code="NOT_READ", message="no read came back at the deadline")


def accepted(
    ask_id: str, fields: AskFields, screened: Screened, caller: int, agent: int, now: float
) -> AskState:
    """A new ask, with a question of its own. What strangers will read is settled here."""
    body = QuestionBody.model_validate(screened.public, from_attributes=True)
    question = Question(caller, agent, ask_id, ask_id, body, now, written_options=fields.options)
    if fields.owner_role == "only":
        question = replace(question, state="dropped", **schedule.NO_TEXT)
    elif fields.voters == "team":
        end = now + fields.timeout_seconds
        question = replace(
            question, state="open", agent=NO_AGENT, expires_at=end, last_read_due=end
        )
    return AskState(
        ask_id,
        fields,
        replace(question, key=question_key(caller, fields)),
        now,
        follows_owner=fields.owner_role == "backup",
        text_warnings=screened.warnings or None,
    )


def refused(ask: AskState, reason: Reason) -> AskState:
    """A new ask that is to fail at once, with nothing posted."""
    question = replace(ask.question, expires_at=None, **schedule.NO_TEXT)
    return replace(ask, question=replace(question, state="failed", submit_error=reason))


def advance(
    question: Question, asks: Sequence[AskState], now: float, timing: Timing
) -> tuple[Question, list[AskState]]:
    """Judge each ask by how its question stands, and then schedule the question for those left."""
    after = [judged(replace(ask, question=question), now) for ask in asks]
    expired = (was for was, ask in zip(asks, after, strict=True) if ask.state == "expired")
    if any(_went_unread(question, was) for was in expired):
        question = replace(question, read_error=question.read_error or NOT_READ)
    question = schedule.scheduled(question, after, now, timing)
    return question, [replace(ask, question=question) for ask in after]


def judged(ask: AskState, now: float) -> AskState:
    """A reply that comes after a cancel or a deadline adds its facts, and leaves the ending."""
    given_up = ask.state == "cancelled" and not ask.owner_answered
    if ask.follows_owner and not given_up and (owners := ask.owners_verdict):
        return answered(ask, owners, now)
    if ask.settled:
        return replace(_revised(ask), settle_by=None)
    if ask.fields.owner_role == "only":
        return _end(ask, "expired", False, now)
    question = ask.question
    if question.expires_at and not ask.expires_at:
        state = "open" if ask.state == "queued" else ask.state
        timeout_at = max(question.submitted_at or 0, ask.created_at) + ask.fields.timeout_seconds
        expires_at = min(max(question.expires_at, ask.created_at), timeout_at)
        ask = replace(ask, state=state, expires_at=expires_at, error=None)

    decided = not ask.count.shortfall
    if ask.count.stops_early(ask.fields.min_responses - question.received):
        return _end(ask, "consensus", True, now)
    if ask.complete:
        agreed = decided and ask.count.strength == "strong"
        return _end(ask, "consensus" if agreed else "completed", decided, now)
    if question.state == "failed":
        ask = replace(ask, error=question.submit_error or question.read_error)
    if ask.error:
        return _end(ask, "failed", decided, now)
    if question.state == "expired" or now >= _settle_by(ask):
        return _end(ask, "expired", decided, now)
    return replace(ask, settle_by=_settle_by(ask))


def cancelled(ask: AskState, now: float) -> AskState:
    return ask if ask.settled else _settle(ask, "cancelled", now)


def answered(ask: AskState, owners: Verdict, now: float) -> AskState:
    """The owner's answer settles an ask, or corrects one."""
    settled = ask if ask.settled else _settle(ask, "completed", now)
    return replace(settled, verdict=owners, settle_by=None)


def event_between(before: AskState, now: AskState) -> EventType | None:
    if now.verdict == before.verdict:
        return None
    return "ask.revised" if before.settled else cast(EventType, f"ask.{now.status}")


def _settle_by(ask: AskState) -> float:
    """The end of its wait, with a moment more while its last read has still to come back."""
    unread = ask.question.being_read and (ask.question.read_at or 0) < ask.deadline
    return ask.deadline + (LAST_READ_GRACE if unread else 0)


def _end(ask: AskState, status: Status, decided: bool, now: float) -> AskState:
    """The voters have had their chance. Without their answer, the owner is asked before the end."""
    seconds = ask.fields.ask_owner_seconds
    if not ask.votes_may_decide:
        status, decided = "expired", False
    if decided or not seconds:
        return _settle(ask, status, now)
    until = ask.owner_until or min(now + seconds, ask.verdict_by)
    waiting = replace(ask, state="with_owner", owner_until=until)
    if now >= (_settle_by(waiting) if ask.owner_until else until):
        return _settle(ask, status, now)
    return replace(waiting, settle_by=_settle_by(waiting))


def _settle(ask: AskState, status: Status, now: float) -> AskState:
    return replace(
        ask,
        state=status,
        verdict=ask.count.verdict if ask.votes_may_decide else own_guess(ask.fields),
        error=ask.error if status in ("failed", "expired") else None,
        settled_at=now,
        settle_by=None,
        owner_until=None,
    )


def _revised(ask: AskState) -> AskState:
    if not (ask.verdict and ask.state in REVISABLE and ask.votes_may_decide):
        return ask
    now, closed = ask.count.verdict, ask.question.closed_at is not None
    return replace(ask, verdict=now) if revises(ask.fields, ask.verdict, now, closed) else ask


def _went_unread(question: Question, ask: AskState) -> bool:
    """Has this ask, which is just expiring, had no read at its deadline or shortly before?"""
    seen_lately = (question.seen_at or 0) >= ask.deadline - LAST_READ_GRACE
    was_read = seen_lately and not question.leased_until
    return bool(ask.expires_at) and not ask.settled and question.being_read and not was_read
