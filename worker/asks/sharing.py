"""When a new ask may share an earlier question, so that nobody is asked the same thing twice."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from askrelay.models import AskFields
from worker.asks.ask import AskState
from worker.asks.question import Question, QuestionBody
from worker.asks.votes import spaced


def question_key(caller: int, ask: AskFields) -> str:
    """The same for one caller's asks that put the same words to the same people.

    It goes by the words as written, and not as masked: the owner's answer about one customer must
    not be taken for their answer about another.
    """
    question = [caller, ask.voters, _words(ask)]
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:32]


def shared(ask: AskState, alike: Sequence[Question], *, reuse_was_given: bool) -> AskState:
    """A new ask, moved to the best of these questions that it may share, if there is one.

    The owner's newest answer comes first. An ask that needs their approval takes an earlier one
    only if the request itself gave a time for that, so that no default makes it a standing one.
    """
    since = ask.created_at - (ask.fields.reuse_within_seconds or 0)
    moved = [_moved(ask, question) for question in alike]
    answered = [it for it in moved if it.owners_verdict and (it.question.answered_at or 0) >= since]
    if answered and (ask.follows_owner or reuse_was_given):
        newest = max(answered, key=lambda it: it.question.answered_at or 0)
        return replace(newest, follows_owner=True)
    choices = (it for it in moved if _may_share_votes(it, ask.question, since))
    return max(choices, key=lambda it: (it.question.received, bool(it.question_id)), default=ask)


def _words(asked: AskFields | QuestionBody) -> tuple[str, list[str]]:
    options = asked.options or []
    alike = {spaced(option) for option in options}
    # Options that differ only in their spacing could not be matched to another ask's.
    return spaced(asked.prompt), sorted(alike if len(alike) == len(options) else options)


def _moved(ask: AskState, question: Question) -> AskState:
    own = ask.fields.options or []
    order = [
        own.index(option) if option in own else list(map(spaced, own)).index(spaced(option))
        for option in question.written_options or []
    ]
    return replace(ask, question=question, option_order=None if order == sorted(order) else order)


def _may_share_votes(ask: AskState, own: Question, since: float) -> bool:
    """`own` is the question that the ask would have by itself."""
    question = ask.question
    if ask.fields.owner_role == "only" or (question.submitted_at or question.created_at) < since:
        return False
    reads_alike = question.agent == own.agent and _words(question.body) == _words(own.body)
    reads_alike &= set(question.body.audience) == set(own.body.audience)
    if not reads_alike or question.body.min_responses < ask.fields.min_responses:
        return False
    if question.state in ("queued", "posting"):
        return True
    still_running = question.awaited and ask.created_at < (question.expires_at or 0)
    # Nobody would tell the team that their question is wanted again.
    decided = not ask.count.shortfall if question.polled else ask.count.strength == "strong"
    return still_running or ask.complete or decided
