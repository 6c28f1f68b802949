"""When a new ask may share an earlier question, so that nobody is asked the same thing twice."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

from askrelay.models import AskFields
from worker.asks.ask import AskState
from worker.asks.question import Question, QuestionBody
from worker.asks.verdict import verdict
from worker.asks.votes import folded, option_meant


def question_key(caller: int, asked: QuestionBody | AskFields) -> str:
    """The same for one caller's questions that put the same words to the same audience."""
    options = asked.options or []
    alike = {folded(option) for option in options}
    # Options that differ only in case or spacing could not be matched to another ask's.
    choices = sorted(alike if len(alike) == len(options) else options)
    question = [caller, folded(asked.prompt), choices, sorted(set(asked.audience))]
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:32]


def shared(ask: AskState, alike: Iterable[Question]) -> AskState:
    """A new ask, moved to the furthest on of these questions that it may share, if there is one."""
    same_agent = (question for question in alike if question.agent == ask.question.agent)
    choices = filter(_may_share, (_moved(ask, question) for question in same_agent))
    return max(choices, key=lambda it: (it.question.received, bool(it.question_id)), default=ask)


def _moved(ask: AskState, question: Question) -> AskState:
    own = ask.question.body.options or []
    order = [own.index(option_meant(each, own) or each) for each in question.body.options or []]
    return replace(ask, question=question, option_order=None if order == sorted(order) else order)


def _may_share(ask: AskState) -> bool:
    question, within = ask.question, ask.fields.reuse_within_seconds
    age = ask.created_at - (question.submitted_at or question.created_at)
    if not within or age > within or question.body.min_responses < ask.fields.min_responses:
        return False
    if question.state in ("queued", "posting"):
        return True
    still_running = question.awaited and ask.created_at < (question.expires_at or 0)
    decided = verdict(ask.fields, ask.responses).source == "crowd"
    return bool(still_running or ask.complete or decided)
