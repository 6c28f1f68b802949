"""Small builders shared by the tests of the rules and the store."""

from hypothesis import HealthCheck, settings

from askrelay.request import AskRequest
from worker.asks import lifecycle
from worker.asks.outcomes import Created, Seen
from worker.asks.timing import Timing
from worker.asks.votes import valid_votes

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


def queued(**given):
    return lifecycle.accepted("ask_1", fields(**given), START)


def opened(**given):
    return lifecycle.after_submit(queued(**given), Created("q_1", None), START, TIMING)


def read(ask, outcome, at=None):
    at = at or ask.due_at
    return lifecycle.after_read(ask, outcome, at, at, TIMING)
