import pytest
from pydantic import ValidationError

from askrelay.models import Reason
from tests.rules.builders import (
    START,
    altered,
    answered,
    fields,
    judged,
    opened,
    queued,
    read,
    seen,
    submit,
)
from worker.asks import lifecycle, replies
from worker.asks.outcomes import Created, NoSuchQuestion, Refused

ASK = {"fallback": "C", "ask_owner_seconds": 600}


def split(**given):
    return read(opened(**ASK | given), seen(0, 0, 1, 1, 2))


def unanswered():
    return read(opened(**ASK, decide_within_seconds=900), seen(), at=START + 300)


def refused():
    refusal = Refused(Reason(code="VALIDATION_ERROR", message="no"))
    return submit(queued(**ASK), refusal)


def unposted():
    return judged(queued(**ASK, decide_within_seconds=900), START + 300)


def lost():
    ask = opened(**ASK)
    for _ in range(replies.MAX_MISSES):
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
    assert (ask.status, ask.verdict, ask.watching) == ("open", None, watched)
    assert ask.owner_until <= ask.settle_by <= ask.owner_until + 3
    ask = judged(ask, ask.settle_by)
    assert (ask.status, ask.verdict.answer, ask.verdict.by) == (ending, "C", "fallback")
    assert (ask.error is not None, ask.owner_until) == (ending == "failed", None)


def test_the_owners_time_comes_out_of_the_deadline():
    assert opened(**ASK, decide_within_seconds=900).deadline == START + 300
    assert unanswered().owner_until == START + 900
    assert split(decide_within_seconds=900).owner_until == pytest.approx(START + 630, abs=4)


def test_a_worker_that_comes_back_too_late_asks_no_owner():
    ask = judged(opened(**ASK, decide_within_seconds=900), START + 900)
    assert ask.status == "expired"


@pytest.mark.parametrize("waiting", [split, unanswered, unposted, refused, queued])
def test_the_owners_answer_completes_it(waiting):
    ask = judged(answered(waiting(), "B", "safer", START + 400), START + 400)
    latest = ask.latest(simulated=False)
    assert (ask.status, ask.error, ask.question.due_at) == ("completed", None, None)
    assert (latest.answer, latest.selected_option, latest.by) == ("B", 1, "owner")
    assert latest.note == "safer"


def test_the_crowd_can_still_answer():
    assert read(unanswered(), seen(0, 0, 0)).status == "consensus"
    ask = read(unanswered(), seen(0, 0))
    assert ask.status == "open"
    ask = read(ask, seen(0, 0), at=ask.owner_until)
    assert (ask.status, ask.verdict.by) == ("expired", "crowd")


def test_a_crowd_that_splits_meanwhile_leaves_the_owner_their_time():
    ask = read(unanswered(), seen(0, 0, 1, 1, 2))
    assert (ask.status, ask.owner_until, ask.watching) == ("open", START + 900, False)
    assert judged(ask, ask.settle_by).status == "completed"


def test_no_owner_is_asked_after_a_cancel_or_an_answer():
    assert lifecycle.cancelled(opened(**ASK), START).status == "cancelled"
    assert lifecycle.cancelled(split(), START + 40).status == "cancelled"
    assert read(opened(**ASK), seen(0, 0, expired=True)).status == "expired"


def test_a_question_that_lands_during_the_wait_is_watched():
    out = altered(queued(**ASK, decide_within_seconds=900), state="posting")
    ask = submit(judged(out, START + 300), Created("q_1", None), START + 301)
    assert (ask.watching, ask.deadline, ask.warnings()) == (True, START + 900, [])


def test_a_long_wait_takes_few_reads():
    ask = opened(ask_owner_seconds=7 * 86400, timeout_seconds=60)
    while not ask.settled:
        ask = read(ask, seen())
    assert ask.question.reads < 50


def test_the_crowd_must_be_left_some_time():
    with pytest.raises(ValidationError, match="less than decide_within_seconds"):
        fields(ask_owner_seconds=60, decide_within_seconds=60)
