from datetime import UTC, datetime

import pytest

from askrelay.models import Ask, Wait
from askrelay.outlook import held_up, outlook

UNTIL = datetime(2030, 1, 31, 17, 43, tzinfo=UTC)


def waiting(status, code, until=UNTIL, queued=None):
    wait = code and Wait(code=code, message="why", until=until, queued=queued)
    return Ask.model_construct(status=status, waiting_for=wait)


def at(moment):
    return f"at {moment:%H:%M}"


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (waiting("queued", "SUBMIT_LIMIT", queued=2), "2 asks wait; the next goes at 17:43"),
        (waiting("queued", "PAUSED", queued=1), "1 ask waits; the next goes at 17:43"),
        (
            waiting("queued", "MAX_UNDECIDED", queued=1000),
            "at least 1,000 asks wait; the next goes at 17:43, or sooner if people answer",
        ),
        (waiting("queued", "MAX_OPEN", until=None, queued=3), None),
        (waiting("queued", "RETRY", queued=9), None),
        (waiting("queued", "TURN", until=None, queued=9), None),
        (waiting("open", "READ_LIMIT"), "checks for votes wait; the next is at 17:43"),
        (waiting("open", "PAUSED"), "checks for votes wait; the next is at 17:43"),
        (waiting("open", None), None),
    ],
)
def test_a_wait_is_put_in_words(ask, words):
    assert outlook(ask, at) == words


def test_an_exact_count_replaces_the_asks_own():
    ask = waiting("queued", "PAUSED", queued=1000)
    assert outlook(ask, at, queued=2500) == "2,500 asks wait; the next goes at 17:43"


def test_one_ask_stands_for_the_queue_and_one_for_the_reads():
    read, queued = waiting("open", "READ_LIMIT"), waiting("queued", "PAUSED")
    moving = [waiting("queued", "TURN"), waiting("open", None)]
    assert held_up([*moving, waiting("queued", "MAX_OPEN"), read, queued]) == [queued, read]
    assert held_up(moving) == []
