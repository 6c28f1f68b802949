from dataclasses import replace

import pytest
from pydantic import ValidationError

from askrelay.models import Reason
from tests.rules.builders import START, TIMING, fields, opened, queued, read, seen
from worker.asks import lifecycle
from worker.asks.outcomes import Created, NoSuchQuestion, Refused

ASK = {"fallback": "C", "ask_owner_seconds": 600}


def split(**given):
    return read(opened(**ASK | given), seen(0, 0, 1, 1, 2))


def unanswered():
    return read(opened(**ASK, decide_within_seconds=900), seen(), at=START + 300)


def refused():
    refusal = Refused(Reason(code="VALIDATION_ERROR", message="no"))
    return lifecycle.after_submit(queued(**ASK), refusal, START, TIMING)


def unposted():
    return lifecycle.at_deadline(queued(**ASK, decide_within_seconds=900), START + 300, TIMING)


def lost():
    ask = opened(**ASK)
    for _ in range(lifecycle.MAX_MISSES):
        ask = read(ask, NoSuchQuestion())
    return ask


@pytest.mark.parametrize(
    ("waiting", "ending", "watched"),
    [
        (split, "completed", False),
        (unanswered, "expired", True),
        (unposted, "expired", False),
        (refused, "failed", False),
        (lost, "failed", False),
    ],
)
def test_if_nobody_answers_it_ends_as_it_would_have(waiting, ending, watched):
    ask = waiting()
    assert (ask.status, ask.result, ask.next_step == "poll") == ("open", None, watched)
    assert ask.due_at and ask.owner_until <= ask.settle_by <= ask.owner_until + 3
    ask = lifecycle.at_deadline(ask, ask.settle_by, TIMING)
    assert (ask.status, ask.result.answer, ask.result.owner) == (ending, "C", None)
    assert (ask.error is not None, ask.owner_until) == (ending == "failed", None)


def test_the_owners_time_comes_out_of_the_deadline():
    assert opened(**ASK, decide_within_seconds=900).deadline == START + 300
    assert unanswered().owner_until == START + 900
    assert split(decide_within_seconds=900).owner_until == pytest.approx(START + 630, abs=4)


def test_a_worker_that_comes_back_too_late_asks_no_owner():
    ask = lifecycle.at_deadline(opened(**ASK, decide_within_seconds=900), START + 900, TIMING)
    assert ask.status == "expired"


@pytest.mark.parametrize("waiting", [split, unanswered, unposted, refused, queued])
def test_the_owners_answer_completes_it(waiting):
    ask = lifecycle.resolved(waiting(), "B", "safer", START + 400)
    result = ask.result
    assert (ask.status, ask.error, ask.due_at) == ("completed", None, None)
    assert (result.answer, result.selected_option, result.source) == ("B", 1, "fallback")
    assert result.owner.note == "safer"
    assert lifecycle.resolved(ask, "A", None, START + 401) == ask


def test_the_crowd_can_still_answer():
    assert read(unanswered(), seen(0, 0, 0)).status == "consensus"
    ask = read(unanswered(), seen(0, 0))
    assert ask.status == "open"
    ask = read(ask, seen(0, 0), at=ask.owner_until)
    assert (ask.status, ask.result.source) == ("expired", "crowd")


def test_a_crowd_that_splits_meanwhile_leaves_the_owner_their_time():
    ask = read(unanswered(), seen(0, 0, 1, 1, 2))
    assert (ask.status, ask.owner_until, ask.next_step) == ("open", START + 900, None)
    assert lifecycle.at_deadline(ask, ask.settle_by, TIMING).status == "completed"


def test_no_owner_is_asked_after_a_cancel_or_an_answer():
    assert lifecycle.cancelled(opened(**ASK), START).status == "cancelled"
    assert lifecycle.cancelled(split(), START + 40).status == "cancelled"
    assert read(opened(**ASK), seen(0, 0, expired=True)).status == "expired"


def test_a_question_that_lands_during_the_wait_is_watched():
    out = replace(queued(**ASK, decide_within_seconds=900), claimed_at=START + 299)
    ask = replace(lifecycle.at_deadline(out, START + 300, TIMING), claimed_at=None)
    ask = lifecycle.after_submit(ask, Created("q_1", None), START + 301, TIMING)
    assert (ask.next_step, ask.deadline, ask.warnings) == ("poll", START + 900, [])


def test_a_long_wait_takes_few_reads():
    ask = opened(ask_owner_seconds=7 * 86400, timeout_seconds=60)
    while not ask.settled:
        ask = read(ask, seen())
    assert ask.reads < 50


def test_the_crowd_must_be_left_some_time():
    with pytest.raises(ValidationError, match="less than decide_within_seconds"):
        fields(ask_owner_seconds=60, decide_within_seconds=60)
