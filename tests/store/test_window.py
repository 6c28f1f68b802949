"""The window as the store applies it, and what asks are told meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.rules.builders import START, seen
from tests.store.actions import (
    UNLIMITED,
    at,
    cancel,
    claim,
    enqueue,
    hold,
    new_caller,
    poll,
    ready,
    record,
    settle,
    state,
    submit,
    sweep,
)
from worker.asks.outcomes import Failed, Throttled
from worker.callers.keys import KEYLESS
from worker.limits import queue
from worker.limits.limiter import Limits, Rate
from worker.memory import listing
from worker.ops.overview import overview
from worker.steps import holds, reads, submits
from worker.webhooks import events

HOUR = 3600
WEEK = 7 * 24 * HOUR
TWO = Limits(None, None, 0, max_undecided=2)
FIVE_AN_HOUR = replace(TWO, submits=Rate(5, HOUR))


def shown(db, ask_id, limits=TWO, now=START):
    ((ask, wait),) = listing.with_reasons(at(db, now).db, [ask_id], limits)
    return db.view(ask, wait)


def make_good(db, now):
    store = at(db, now, TWO)
    holds.make_good(store, submits.plans(store))


def held_at(db, ids):
    questions = (state(db, each).question for each in ids)
    return [None if it.started_at == it.submitted_at else it.started_at for it in questions]


def test_racing_claims_share_the_window(db):
    ids = enqueue(db, 20)
    with ThreadPoolExecutor(6) as pool:
        claims = pool.map(lambda _: submits.claim(at(db, START, TWO), ids), range(12))
    assert [each.ask_id for own in claims for each in own] == ids[:2]


def test_a_verdict_a_cancel_or_a_long_silence_frees_a_place(db):
    ids = enqueue(db, 8)
    assert sweep(db, TWO) == ids[:2]
    poll(db, seen(0, 0), START + 40, only=ids[0])
    assert sweep(db, TWO, START + 40) == []
    poll(db, seen(0, 0, 0), START + 100, only=ids[0])
    assert sweep(db, TWO, START + 100) == [ids[2]]
    cancel(db, ids[2], START + 200)
    assert sweep(db, TWO, START + 200) == [ids[3]]
    assert sweep(db, TWO, START + 1199) == []
    assert sweep(db, TWO, START + 1200) == [ids[4]]


def test_each_agent_id_has_a_window_of_its_own(db):
    own = enqueue(db, 5, caller=new_caller(db, "own", agent_id="another"))
    shared = enqueue(db, 5)
    assert set(sweep(db, TWO)) == {*own[:2], *shared[:2]}


def test_lone_and_urgent_asks_are_found_behind_a_long_line(db):
    enqueue(db, 3 * queue.DEPTH)
    sweep(db, TWO)
    urgent = enqueue(db, 2 * queue.DEPTH, decide_within_seconds=300)
    assert sweep(db, TWO) == urgent[:2]
    other = enqueue(db, 2, caller=new_caller(db, "other"))
    assert sweep(db, TWO) == other[:1]


def test_a_far_deadline_buys_no_priority_until_it_is_near(db):
    one_an_hour = Limits(Rate(1, HOUR), None, 0)
    plain = enqueue(db, 3)
    (far,) = enqueue(db, decide_within_seconds=int(2.5 * HOUR))
    order = [submit(db, one_an_hour, now=START + hour * HOUR)[0] for hour in range(3)]
    assert order == [*plain[:2], far]


def test_a_batch_with_far_deadlines_takes_turns_with_another_caller(db):
    far = enqueue(db, 10, decide_within_seconds=WEEK)
    submit(db, room=4)
    other = enqueue(db, 2, caller=new_caller(db, "other"))
    assert submit(db, room=4) == [far[4], other[0], far[5], other[1]]


def test_a_timeout_starts_when_the_submit_limit_would_have_let_the_ask_out(db):
    ids = enqueue(db, 12)
    sweep(db, FIVE_AN_HOUR)
    assert sweep(db, FIVE_AN_HOUR, START + 1200) == ids[2:4]
    assert sweep(db, FIVE_AN_HOUR, START + 2400) == [ids[4]]
    assert held_at(db, ids) == [None] * 2 + [START] * 3 + [None] * 7
    assert shown(db, ids[5], FIVE_AN_HOUR, START + 2400).waiting_for.code != "TURN"
    assert sweep(db, FIVE_AN_HOUR, START + HOUR + 3) == ids[5:7]
    sweep(db, FIVE_AN_HOUR, later := START + HOUR + 1200)
    assert [state(db, each).question.started_at for each in ids[7:]] == [later] * 3 + [None] * 2


def test_a_burst_that_comes_after_a_batch_is_not_posted_in_its_last_minutes(db):
    enqueue(db, 5), sweep(db, FIVE_AN_HOUR)
    first, second, _ = enqueue(db, 3, decide_within_seconds=600)
    assert sweep(db, FIVE_AN_HOUR) == [first, second]
    cancel(db, first, START + 400)
    assert sweep(db, FIVE_AN_HOUR, START + 400) == []


def test_submits_made_with_the_window_off_count_as_started(db):
    ids = enqueue(db, 8)
    submit(db, replace(FIVE_AN_HOUR, max_undecided=0))
    sweep(db, FIVE_AN_HOUR, START + 60)
    assert held_at(db, ids) == [None] * 8


def test_held_asks_are_still_posted_once_the_window_is_turned_off(db):
    ids = enqueue(db, 5)
    sweep(db, TWO)
    assert submit(db, UNLIMITED) == ids[2:]


@pytest.mark.parametrize("trouble", [Throttled("slow down", 2 * HOUR), Failed("down")])
def test_no_timeout_starts_during_a_pause_or_an_outage(db, trouble):
    ids = enqueue(db, 6)
    hold(db, TWO, START)
    for now in range(int(START), int(START) + 600, 60):
        claims = claim(db, TWO, now=now)
        hold(db, TWO, now)
        record(db, claims, trouble, TWO, now)
        hold(db, TWO, now)
    assert held_at(db, ids) == [None] * 6


def test_no_timeout_starts_during_an_outage_that_began_with_the_window_full(db):
    first, _ = enqueue(db, 2)
    sweep(db, TWO)
    poll(db, Failed("down"), START + 40, only=first)
    later = enqueue(db, now=START + 50)
    sweep(db, TWO, START + 50)
    assert held_at(db, later) == [None]
    poll(db, seen(), START + 100, only=first)
    sweep(db, TWO, START + 100)
    assert held_at(db, later) == [START + 100]


def test_the_services_outage_uses_up_none_of_a_held_asks_time(db):
    first, _, held = enqueue(db, 3)
    sweep(db, TWO)
    for seconds in range(0, 200, 10):
        if outcome := {50: Failed("down"), 150: seen()}.get(seconds):
            assert poll(db, outcome, START + seconds, only=first)
        make_good(db, START + seconds)
    assert state(db, held).deadline == START + HOUR + 100


def test_an_ask_that_was_too_late_to_post_before_an_outage_still_expires(db):
    first, _ = enqueue(db, 2)
    [held] = enqueue(db, timeout_seconds=600)
    make_good(db, START), sweep(db, TWO)
    for seconds in range(10, 620, 10):
        if seconds == 400:
            assert poll(db, Failed("down"), START + seconds, only=first)
        make_good(db, START + seconds)
    assert settle(db, START + 610) == [held]


def test_our_own_outage_uses_up_none_of_a_held_asks_timeout_but_a_deadline_stands(db):
    *_, held = enqueue(db, 3)
    enqueue(db, decide_within_seconds=2 * HOUR)
    make_good(db, START), sweep(db, TWO)
    make_good(db, back := START + 3 * HOUR)
    assert ready(db, TWO, back) == [held]
    settle(db, back)
    assert state(db, held).deadline == back + HOUR


def test_an_ask_whose_time_runs_out_in_line_says_so_in_its_event(db):
    *_, last = enqueue(db, 3, timeout_seconds=60)
    sweep(db, TWO)
    assert sweep(db, TWO, START + 30) == []
    too_late = shown(db, last, now=START + 30).waiting_for
    assert "too little of its time" in too_late.message and too_late.until is None
    sweep(db, TWO, START + 63)
    warned = {event.data.id: event.data.warnings for event in events.feed(db, KEYLESS, 0, 9)[0]}
    (warning,) = warned.pop(last)
    assert warning.code == "NOT_POSTED" and "a longer timeout_seconds" in warning.message
    assert list(warned.values()) == [[], []]


def test_a_queued_ask_says_what_it_waits_for_until_when_and_with_how_many(db):
    *_, last = enqueue(db, 7)
    sweep(db, FIVE_AN_HOUR)
    wait = shown(db, last, FIVE_AN_HOUR).waiting_for
    assert (wait.code, wait.until.timestamp(), wait.queued) == ("MAX_UNDECIDED", START + 1200, 5)
    wait = shown(db, last, replace(TWO, submits=Rate(2, HOUR))).waiting_for
    assert (wait.code, wait.until.timestamp()) == ("SUBMIT_LIMIT", START + HOUR)


def test_waiting_for_the_window_is_not_overdue_work_but_an_unused_place_is(db):
    enqueue(db, 5)
    sweep(db, TWO)

    def overdue(now):
        return overview(at(db, now).db, KEYLESS, TWO, now, default_agent=1).overdue["submit"]

    assert overdue(START + 1000) == 0
    assert overdue(START + 1300) >= 100


def test_an_open_ask_says_when_it_was_and_will_be_read_and_what_delays_that(db):
    limits = Limits(None, Rate(1, 600), 0)
    (ask_id,) = enqueue(db)
    submit(db)
    poll(db, seen(), START + 40, limits, only=ask_id)
    early, late = (shown(db, ask_id, limits, START + after) for after in (50, 100))
    assert (early.waiting_for, early.last_read_at.timestamp()) == (None, START + 40)
    assert 85 <= early.next_read_at.timestamp() - START <= 90
    assert (late.waiting_for.code, late.waiting_for.until) == ("READ_LIMIT", late.next_read_at)
    free_at = late.next_read_at.timestamp()
    assert reads.ready(at(db, free_at - 1, limits)) == []

    poll(db, Throttled("slow down", 900), free_at, limits, only=ask_id)
    paused = shown(db, ask_id, limits, free_at + 100)
    assert (paused.waiting_for.code, paused.last_read_at) == ("PAUSED", early.last_read_at)
    assert paused.next_read_at.timestamp() == pytest.approx(free_at + 900)


def test_an_ask_that_waits_for_its_owner_shows_its_next_read_and_not_their_deadline(db):
    ids = enqueue(db, 2, timeout_seconds=60, ask_owner_seconds=HOUR)
    submit(db)
    poll(db, seen(0, 0, 1, 1, 2), START + 60, only=ids[0]), poll(db, seen(), START + 60)
    split, silent = (shown(db, each, now=START + 61) for each in ids)
    for wait in (split.waiting_for, silent.waiting_for):
        assert (wait.code, wait.until.timestamp()) == ("OWNER", START + 60 + HOUR)
    assert split.next_read_at is None
    assert 105 <= silent.next_read_at.timestamp() - START <= 110


def test_late_responses_to_a_batch_do_not_shut_out_a_lone_ask(db):
    enqueue(db, 12, timeout_seconds=12 * HOUR)
    posted = [each for hour in range(5) for each in sweep(db, TWO, START + hour * HOUR)]
    now = START + 4 * HOUR + 60
    for ask_id in posted:
        poll(db, seen(0), now, only=ask_id)
    lone = enqueue(db, caller=new_caller(db, "other"), now=now)
    assert (len(posted), sweep(db, TWO, now)) == (10, lone)


def test_a_lone_urgent_ask_is_found_behind_two_long_lines(db):
    other = new_caller(db, "other")
    enqueue(db, 2 * queue.DEPTH, caller=other)
    sweep(db, TWO)
    enqueue(db, queue.DEPTH + 10, decide_within_seconds=600)
    sweep(db, TWO)
    lone = enqueue(db, caller=other, decide_within_seconds=600, now=START + 1)
    assert sweep(db, TWO, START + 1) == lone


def test_the_warning_names_failed_submits_and_a_second_limit(db):
    tried, *_, held = enqueue(db, 4, timeout_seconds=60, decide_within_seconds=60)
    record(db, claim(db, TWO, room=1), Failed("down", retry_after=90), TWO)
    sweep(db, TWO)
    sweep(db, TWO, START + 60)
    assert "after 1 failed submit" in shown(db, tried).warnings[0].message
    assert "both its timeout and its deadline" in shown(db, held).warnings[0].message
