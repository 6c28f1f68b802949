"""Small builders shared by the tests of the rules and the store."""

from dataclasses import replace

from hypothesis import HealthCheck, settings

from askrelay.request import AskRequest
from worker.asks import lifecycle, replies
from worker.asks.outcomes import Created, Seen
from worker.asks.timing import Timing
from worker.asks.verdict import Verdict
from worker.asks.votes import valid_votes
from worker.privacy.masking import screen

TIMING = Timing(poll=(30, 45, 67, 100, 150), late=(300, 900))
START = 1_000_000.0

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.too_slow],
)


def fields(**given):
    return AskRequest(**{"prompt": "Which?", "options": ["A", "B", "C"]} | given)


def raw(*answers):
    """A number selects an option, a string is a text answer, and a dict goes as it is."""
    return [
        each
        if isinstance(each, dict)
        else {"answer" if isinstance(each, str) else "selected_option": each}
        for each in answers
    ]


def votes(ask, *answers):
    return valid_votes(raw(*answers), ask.options)


def seen(*answers, **flags):
    return Seen(raw(*answers), **flags)


def judged(ask, now, question=None, timing=TIMING):
    """The ask after a transaction at that time, which may also bring a changed question."""
    _, (ask,) = lifecycle.advance(question or ask.question, [ask], now, timing)
    return ask


def answered(ask, answer, note=None, now=START):
    return lifecycle.answered(ask, Verdict(answer=answer, by="owner", note=note), now)


def altered(ask, **of_its_question):
    return replace(ask, question=replace(ask.question, **of_its_question))


def queued(**given):
    asked = fields(**given)
    return judged(lifecycle.accepted("ask_1", asked, screen(asked, "warn"), 0, 1, START), START)


def submit(ask, outcome, at=START, timing=TIMING):
    return judged(ask, at, replies.after_submit(ask.question, outcome, at, timing), timing)


def opened(**given):
    return submit(queued(**given), Created("q_1", None))


def read(ask, outcome, at=None, timing=TIMING):
    at = at or ask.question.due_at
    return judged(ask, at, replies.after_read(ask.question, outcome, at, at), timing)
