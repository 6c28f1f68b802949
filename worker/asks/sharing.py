"""Asks that share one question, so that nobody is asked the same thing twice.

One of them, the *poster*, waits in line and posts the question. The others name it in
`reused_from` and follow it until then. After that they are equals: each is scheduled and judged
by its own rule, and a read that any of them makes counts for them all.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from askrelay.models import AskFields
from worker.asks import lifecycle, schedule
from worker.asks.ask import UNAVAILABLE, AskState
from worker.asks.outcomes import ReadOutcome, Seen
from worker.asks.timing import LAST_READ_GRACE, Timing
from worker.asks.votes import folded, option_meant
from worker.privacy import masking


def question_key(caller: int, fields: AskFields) -> str:
    """The same for one caller's asks that put the same question to the same audience."""
    options = fields.options or []
    alike = {folded(option) for option in options}
    # Options that differ only in case or spacing could not be matched to another ask's.
    choices = sorted(alike if len(alike) == len(options) else options)
    question = [caller, folded(fields.prompt), choices, sorted(set(fields.audience))]
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:32]


def source_for(ask: AskState, equal: Sequence[AskState]) -> AskState | None:
    """Of the asks with its key, the one whose question a new ask is to share: the furthest on."""
    usable = (other for other in equal if _may_share(ask, other))
    return max(usable, key=lambda other: (other.received, bool(other.question_id)), default=None)


def following(ask: AskState, source: AskState) -> AskState:
    """A new ask, out of the line. `caught_up` brings it up to date with its source."""
    return schedule.queue(replace(ask, reused_from=poster_id(source)), ask.created_at)


def poster_id(ask: AskState) -> str:
    return ask.reused_from or ask.id


def caught_up(ask: AskState, source: AskState, now: float, timing: Timing) -> AskState:
    """A new ask learns all that its source knows, and may settle at once."""
    ask = follow(ask, source, now)
    if not source.question_id or not source.last_read_at:
        return ask
    ask = replace(
        # Dated as the source's read was, so that it does not pass for this ask's last read.
        lifecycle.after_read(ask, _as_seen(source), source.last_seen_at or 0, now, timing),
        response_times=source.response_times,
        reads=source.reads,
        late_reads=source.late_reads,
        last_read_at=source.last_read_at,
        last_seen_at=source.last_seen_at,
        read_error=source.read_error,
    )
    return schedule.plan_read(ask, now, timing)


def follow(ask: AskState, source: AskState, now: float) -> AskState:
    """What becomes of a queued ask, given how the ask that it shares with stands."""
    ask = replace(ask, uncertain_submits=source.uncertain_submits)
    if source.question_id:
        return _opened(ask, source, now)
    if source.error and _has_failed(source):
        return lifecycle.failed(ask, source.error, now)
    if source.held_at is not None and ask.held_at is None:
        return lifecycle.held(ask, now)
    return _retrying(ask, source, now) if source.error else ask


def heir(poster: AskState, followers: Sequence[AskState]) -> AskState | None:
    """Who is to post the question, if the poster has ended without. It must want most responses."""
    if poster.question_id or _may_yet_post(poster) or _has_failed(poster):
        return None
    return max(followers, key=lambda ask: ask.fields.min_responses, default=None)


def handed_over(ask: AskState, poster: AskState, heir_id: str, now: float) -> AskState:
    ask = follow(ask, poster, now)
    return schedule.queue(replace(ask, reused_from=None if ask.id == heir_id else heir_id), now)


def after_shared_read(
    ask: AskState,
    reader: AskState,
    outcome: ReadOutcome,
    began_at: float,
    now: float,
    timing: Timing,
) -> AskState:
    """Another ask has read this one's question."""
    if ask.next_step != "poll":
        return ask
    read = lifecycle.after_read(ask, outcome, began_at, now, timing)
    if ask.settled and not reader.settled:
        return replace(read, late_reads=ask.late_reads)
    recent = isinstance(outcome, Seen) and read.deadline - began_at <= LAST_READ_GRACE
    if recent and not read.settled and read.claimed_at is None:
        # Asks made together have deadlines moments apart, and one last read serves them all.
        return replace(read, settle_by=read.deadline, due_at=read.deadline + 2 * LAST_READ_GRACE)
    return read


def _may_share(ask: AskState, other: AskState) -> bool:
    mine, theirs = ask.fields, other.fields
    age = ask.created_at - (other.submitted_at or other.created_at)
    within = mine.reuse_within_seconds
    if not within or age > within or theirs.min_responses < mine.min_responses:
        return False
    if mine.mask != theirs.mask and any(masking.public(each) != each for each in (mine, theirs)):
        return False
    if not other.question_id:
        return not other.reused_from and _may_yet_post(other)
    if latest := other.revised_result or other.result:
        return latest.source == "crowd"
    # Once only the owner can still answer, it is of use only to an ask that would turn to them.
    return other.open_until is not None or bool(mine.ask_owner_seconds)


def _may_yet_post(ask: AskState) -> bool:
    return ask.status == "queued" or ask.claimed_at is not None


def _has_failed(poster: AskState) -> bool:
    """In a way that another try would too. How long to outlast an outage is each ask's own."""
    failed = (poster.ending or poster.status) == "failed"
    return failed and poster.error is not None and poster.error.code != UNAVAILABLE


def _retrying(ask: AskState, source: AskState, now: float) -> AskState:
    """The source's failed submits are this ask's too, so its own timeout runs in an outage."""
    give_up_at = source.give_up_at and (ask.give_up_at or now + ask.fields.timeout_seconds)
    tried = replace(ask, error=source.error, failed_submits=source.failed_submits)
    return schedule.queue(replace(tried, give_up_at=give_up_at), source.due_at or now)


def _opened(ask: AskState, source: AskState, now: float) -> AskState:
    options = ask.fields.options
    closes_at = source.open_until or source.expires_at or now
    ask = replace(
        ask,
        status="open",
        question_id=source.question_id,
        posted_options=options and [option_meant(it, options) or it for it in _posted(source)],
        submitted_at=source.submitted_at,
        expires_at=min(closes_at, now + ask.fields.timeout_seconds, ask.held_until),
        open_until=closes_at,
        place_until=source.place_until,
        error=None,
    )
    last_read = max(ask.deadline, now)
    next_read = source.due_at if source.status == "open" and source.due_at else now
    due_at, settle_by = min(next_read, last_read), last_read + LAST_READ_GRACE
    return replace(ask, next_step="poll", due_at=due_at, settle_by=settle_by)


def _posted(ask: AskState) -> list[str]:
    return ask.posted_options or ask.fields.options or []


def _as_seen(source: AskState) -> Seen:
    """The read that would have told the source what it knows."""
    posted = _posted(source)
    votes: list[object] = [
        vote.model_dump() | ({"selected_option": posted.index(vote.answer)} if posted else {})
        for vote in source.responses
    ]
    invalid = [None] * (source.received - len(votes))
    return Seen([*votes, *invalid], bool(source.closed_at), expired=source.open_until is None)
