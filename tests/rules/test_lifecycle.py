from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askrelay.models import Reason
from askrelay.request import WEEK
from tests.rules.builders import (
    START,
    TIMING,
    altered,
    answered,
    judged,
    opened,
    queued,
    read,
    seeded,
    seen,
    submit,
)
from worker.asks import lifecycle, replies
from worker.asks.outcomes import Created, Failed, NoSuchQuestion, Refused, Throttled, Uncertain
from worker.asks.timing import after
from worker.settings import Settings


def test_the_default_schedule_is_the_services_own(monkeypatch):
    monkeypatch.delenv("ASKRELAY_POLL_SCHEDULE", raising=False)
    timing = Settings(_env_file=None).timing
    ask, now = submit(queued(), Created("q", None), START, timing), START
    for interval in (30, 45, 67, 100, 150, 150):
        assert interval <= round(ask.question.due_at - now, 6) <= interval * 1.1
        now = ask.question.due_at
        ask = read(ask, seen(), now, timing)


@seeded
@given(st.floats(1e9, 2e9), st.floats(0.01, 50_000))
def test_jitter_is_at_most_a_tenth_and_only_upward(now, interval):
    assert interval - 1e-6 <= after(now, interval) - now <= interval * 1.1 + 1e-6


@pytest.mark.parametrize(
    ("outcome", "given", "status", "watched"),
    [
        (seen(0, 1), {}, "open", True),
        (seen(0, 0, 0), {}, "consensus", True),
        (seen(0, 0, 0, 0, 1), {"stop": "complete"}, "consensus", False),
        (seen(0, 0, 1, 1, 2), {}, "completed", False),
        (seen(0, 1, True, 9, 9), {}, "completed", False),
        (seen(0, 1, closed=True), {}, "completed", False),
        (seen(0, expired=True), {}, "expired", False),
        (seen(0, 0, 0, expired=True), {}, "consensus", False),
    ],
)
def test_what_a_read_settles(outcome, given, status, watched):
    ask = read(opened(**given), outcome)
    assert (ask.status, ask.watching) == (status, watched)


def test_the_last_read_is_made_at_the_deadline_and_counts():
    ask = opened(decide_within_seconds=10)
    assert ask.question.due_at == START + 10
    ask = read(ask, seen(1, 1))
    assert (ask.status, ask.verdict.answer, ask.count.strength) == ("expired", "B", "weak")


def test_a_read_that_began_before_the_deadline_is_not_the_last():
    ask = opened(decide_within_seconds=10)
    ask = judged(ask, START + 11, replies.after_read(ask.question, seen(), START + 9, START + 11))
    assert (ask.status, ask.question.due_at) == ("open", START + 10)


def test_a_question_is_lost_only_after_three_misses_running():
    ask = opened()
    for outcome in (NoSuchQuestion(), NoSuchQuestion(), seen(), NoSuchQuestion(), NoSuchQuestion()):
        ask = read(ask, outcome)
    assert ask.status == "open"
    ask = read(ask, NoSuchQuestion())
    assert (ask.status, ask.error.code) == ("failed", "QUESTION_NOT_FOUND")


def test_a_read_never_shrinks_the_responses():
    assert len(read(read(opened(), seen(0, 1)), seen(0)).responses) == 2


def test_late_answers_revise_only_when_the_crowds_answer_changes():
    ask = read(opened(min_responses=10, quorum=3, fallback="C"), seen(0, 0, 0))
    first = ask.verdict
    timing = replace(TIMING, late=(1,) * 9)

    def late(*answers):
        return read(ask, seen(*answers), timing=timing)

    assert late(0, 0, 0, 0).verdict == first
    assert late(0, 0, 0, 1, 1, 1).verdict == first
    assert late(0, 0, 0, 1, 1, 1, 1).verdict == first
    assert late(0, 0, 0, *[1] * 6).verdict.answer == "B"
    tied = late(*[0, 1] * 5)
    assert tied.verdict.by == "fallback"


def test_the_late_schedule_ends():
    ask = read(opened(), seen(0, 0, 0))
    for interval in TIMING.late:
        assert interval <= ask.question.due_at - ask.question.read_at <= interval * 1.1
        ask = read(ask, seen(0, 0, 0))
    assert not ask.watching


def test_an_unavailable_service_uses_up_none_of_the_timeout():
    ask = submit(submit(queued(timeout_seconds=60), Failed("503")), Failed("503"), START + 90)
    assert (ask.status, ask.settle_by) == ("queued", START + WEEK)
    assert submit(ask, Created("q_1", None), START + 200).deadline == START + 260


def test_a_throttled_late_read_is_not_put_off_for_a_whole_interval():
    ask = read(opened(), seen(0, 0, 0))
    assert read(ask, Throttled("429")).question.due_at == ask.question.due_at


def test_a_failed_read_is_shown_until_one_succeeds():
    good = read(opened(decide_within_seconds=100), seen(0))
    ask = read(good, Failed("the service answered 500", status=500))
    assert ask.question.read_error.code == "SERVICE_UNAVAILABLE"
    assert ask.question.seen_at == good.question.seen_at
    assert read(ask, seen(0)).question.read_error is None
    ended = read(ask, Failed("no connection")).view(simulated=False)
    assert (ended.status, ended.read_error.message) == ("expired", "no connection")


def test_a_read_that_hangs_past_the_deadline_is_shown_too():
    hung = altered(opened(decide_within_seconds=10), leased_until=START + 18)
    assert judged(hung, hung.settle_by).question.read_error.code == "NOT_READ"


def test_failed_reads_leave_the_late_schedule_whole_but_do_not_go_on_for_ever():
    ask = read(opened(decide_within_seconds=10), seen())
    for _ in range(10):
        ask = read(ask, Failed("500"))
    assert read(ask, seen(0, 0, 0)).verdict.answer == "A"
    while ask.watching:
        ask = read(ask, Failed("500"))
        assert ask.question.reads < 50


def test_throttling_is_no_failure_and_a_week_in_the_queue_expires():
    ask = submit(submit(queued(), Failed("503")), Throttled("429"))
    assert ask.settle_by == START + WEEK
    ask = judged(ask, START + WEEK)
    assert (ask.status, ask.error, ask.question.state) == ("expired", None, "dropped")


@pytest.mark.parametrize(("end", "watched"), [(lifecycle.cancelled, False), (judged, True)])
def test_a_question_made_after_the_end_is_still_recorded(end, watched):
    ended = end(altered(queued(decide_within_seconds=1), state="posting"), START + 1)
    ask = submit(ended, Created("q_1", None), START + 2)
    assert (ask.status, ask.question_id) == (ended.status, "q_1")
    assert ask.watching is watched


SUBMITS = [
    Created("q_1", None),
    Created("q_2", START + 100),
    Refused(Reason(code="VALIDATION_ERROR", message="no")),
    Throttled("429"),
    Failed("503"),
    Uncertain("500"),
]
READS = st.sampled_from([NoSuchQuestion(), Throttled("429"), Failed("500")]) | st.builds(
    lambda answers, closed: seen(*answers, closed=closed),
    st.lists(st.integers(0, 3), max_size=6),
    st.sampled_from([False, False, False, True]),
)


@seeded
@given(
    st.data(),
    st.sampled_from([None, 40, 500]),
    st.sampled_from([None, 35]),
    st.sampled_from(["consensus", "complete"]),
)
def test_every_history_has_exactly_one_settling_event(data, within, owner, stop):
    history, now = [queued(decide_within_seconds=within, ask_owner_seconds=owner, stop=stop)], START
    moves = st.sampled_from(["call"] * 10 + ["claim", "claim", "cancel", "resolve"])
    for move in data.draw(st.lists(moves, max_size=20)):
        ask, now = history[-1], now + data.draw(st.sampled_from([0, 1, 30, 400]))
        state = ask.question.state
        if move == "cancel":
            ask = judged(lifecycle.cancelled(ask, now), now)
        elif move == "resolve" and not ask.settled:
            ask = judged(answered(ask, "A", None, now), now)
        elif ask.settle_by and ask.settle_by <= now:
            ask = judged(ask, now)
        elif move == "claim" and state == "queued":
            ask = altered(ask, state="posting")
        elif state in ("queued", "posting"):
            ask = submit(ask, data.draw(st.sampled_from(SUBMITS)), now)
        elif ask.question_id:
            ask = read(ask, data.draw(READS), now)
        history.append(ask)
        assert ask.settled or (ask.settle_by and (ask.question.due_at or ask.owner_until))
        assert ask.settled or not within or ask.settle_by <= max(now, START + within) + 2.5
    for weeks in (2, 3):
        history.append(judged(history[-1], START + weeks * WEEK))

    events = list(filter(None, map(lifecycle.event_between, history, history[1:])))
    settled = [ask for ask in history if ask.settled]
    assert events == [f"ask.{settled[0].status}"] + ["ask.revised"] * (len(events) - 1)
    assert {ask.status for ask in settled} == {settled[0].status}
