"""What a question's asks need of it: whether it is to be posted, and when it is next read."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from askrelay.request import WEEK
from worker.asks import eager
from worker.asks.ask import REVISABLE, AskState
from worker.asks.question import THROTTLED, Question, QuestionBody
from worker.asks.timing import LAST_READ_GRACE, Timing, after

LONGEST_PATIENCE = 3600
SAME_LAST_READ = 1
"""Asks made together have deadlines moments apart. One last read serves those this close."""
NO_TEXT: dict[str, Any] = {"body": QuestionBody(), "responses": []}
NO_TEXT |= dict.fromkeys(["key", "written_options", "response_times", "owners_verdict"])
NO_TEXT |= dict.fromkeys(["submit_error", "read_error"])
"""An erased question keeps nobody's words. The service's errors can quote the prompt."""


def scheduled(question: Question, asks: Sequence[AskState], now: float, timing: Timing) -> Question:
    """The question, with all that follows from these asks worked out afresh."""
    if question.erased_at:
        question = replace(question, **NO_TEXT)
    deadlines = (ask.decide_by for ask in asks if ask.state in ("queued", "open"))
    nearest = min(deadlines, default=math.inf)
    question = replace(
        question,
        decide_by=nearest if nearest < math.inf else None,
        post_by=None,
        slot_until=None,
        last_read_due=None,
    )
    if question.state in ("queued", "posting", "dropped"):
        return _in_queue(question, [ask for ask in asks if ask.state == "queued"], now)
    if question.state == "open" and not question.polled:
        ends = (ask.deadline for ask in asks if not ask.settled)
        return replace(question, last_read_due=min(ends, default=None))
    if question.state == "open":
        return _being_read(replace(question, position=None), asks, now, timing)
    return replace(question, position=None, due_at=None)


def _in_queue(question: Question, queued: Sequence[AskState], now: float) -> Question:
    if not queued:
        dropped = replace(question, state="dropped", position=None, due_at=None)
        return question if question.state == "posting" else dropped
    question = replace(
        question,
        position=question.position or 0,
        due_at=question.due_at or now,
        post_by=max(ask.deadline for ask in queued),
    )
    if question.state == "posting":
        return question
    wanted = {
        "min_responses": max(ask.fields.min_responses for ask in queued),
        "timeout_seconds": max(ask.fields.timeout_seconds for ask in queued),
    }
    return replace(question, state="queued", body=question.body.model_copy(update=wanted))


def _being_read(
    question: Question, asks: Sequence[AskState], now: float, timing: Timing
) -> Question:
    # After the clock is set back, the latest read is dated in the future.
    since = min(max(question.read_at or 0, question.seen_at or 0, question.submitted_at or 0), now)
    if not (waiting := [ask for ask in asks if not ask.settled]):
        watching = [ask for ask in asks if ask.state in REVISABLE]
        needed = max(question.body.min_responses - question.received, 1)
        due_at = _late_read_at(question, watching, since, timing)
        return replace(question, due_at=due_at, responses_needed=needed)

    first = min(ask.deadline for ask in waiting)
    last_read_due = max(ask.deadline for ask in waiting if ask.deadline <= first + SAME_LAST_READ)
    question = replace(
        question,
        last_read_due=last_read_due,
        late_reads=0,
        slot_until=_slot_until(question, waiting),
        responses_needed=min(map(eager.responses_needed, waiting)),
    )
    # While the owner is asked, an expired question is still read, but less and less often.
    expired_for = since - (question.expires_at or since)
    due_at = after(since, max(eager.interval(question, timing), expired_for / 4))
    return replace(question, due_at=min(due_at, last_read_due))


def _late_read_at(
    question: Question, watching: Sequence[AskState], since: float, timing: Timing
) -> float | None:
    if not watching or question.late_reads >= len(timing.late):
        return None
    failing_for = 0.0
    if question.read_error and question.read_error.code == THROTTLED:
        # A late interval can be hours long, so this read is made as soon as the pause ends.
        return since
    if question.read_error:
        settled_at = max(ask.settled_at or 0 for ask in watching)
        failing_for = since - max(settled_at, question.seen_at or 0)
    wait = max(timing.late[question.late_reads], failing_for / 4)
    return after(since, wait) if failing_for <= WEEK else None


def _slot_until(question: Question, waiting: Sequence[AskState]) -> float | None:
    if not (deadlines := [ask.deadline for ask in waiting if ask.state == "open"]):
        return None
    heard_at = max([question.submitted_at or 0, *(question.response_times or [])])
    return min(heard_at + patience(question.body.timeout_seconds), max(deadlines) + LAST_READ_GRACE)


def patience(timeout_seconds: float) -> float:
    """How long a question keeps its slot in the window with no new response.

    Silence may mean that people skip it, or that nobody is there. In the second case each slot
    given up only adds an unanswered question to the page, so this is not short.
    """
    return min(timeout_seconds / 3, LONGEST_PATIENCE)
