"""The relay's steps for an ask with a question of its own, with no database. Calls take no time."""

from dataclasses import replace

from askrelay.models import AskFields
from worker.asks import lifecycle, replies
from worker.asks.ask import AskState
from worker.asks.outcomes import Created, Seen
from worker.asks.question import Question
from worker.asks.timing import Timing
from worker.privacy.masking import Screened

AGENT = 1


def accepted(
    number: int, fields: AskFields, now: float, timing: Timing, caller: int = 0, position: int = 0
) -> AskState:
    ask = lifecycle.accepted(f"ask_{number}", fields, Screened(fields, [], []), caller, AGENT, now)
    return advanced(ask, replace(ask.question, number=number, position=position), now, timing)


def posted(ask: AskState, now: float, timing: Timing) -> AskState:
    question = replies.after_submit(ask.question, Created(ask.id, None), now, timing)
    return advanced(ask, question, now, timing)


def read(ask: AskState, seen: Seen, now: float, timing: Timing) -> AskState:
    return advanced(ask, replies.after_read(ask.question, seen, now, now), now, timing)


def advanced(ask: AskState, question: Question, now: float, timing: Timing) -> AskState:
    _, [ask] = lifecycle.advance(question, [ask], now, timing)
    return ask
