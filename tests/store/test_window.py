"""The window as the store applies it, and what asks are told meanwhile."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import select, update

from tests.rules.builders import START, seen
from tests.store.actions import (
    at,
    cancel,
    claim,
    enqueue,
    new_caller,
    poll,
    record,
    settle,
    state,
    submit,
    sweep,
)
from worker.asks.outcomes import Failed, Throttled
from worker.callers.keys import KEYLESS
from worker.db.rows import decode_question
from worker.db.tables import agents, questions
from worker.history import listing
from worker.limits import queue
from worker.limits.limiter import FAILURES_TO_OPEN_CIRCUIT, Limits, Rate, Usage
from worker.limits.plan import plan
from worker.limits.window import Entry
from worker.ops import snapshot
from worker.steps import reads, submits
from worker.webhooks import events

HOUR = 3600
WEEK = 7 * 24 * HOUR
TWO = Limits(None, None, 0, max_undecided=2)
FIVE_AN_HOUR = replace(TWO, submits=Rate(5, HOUR))


def shown(db, ask_id, limits=TWO, now=START):
    ((ask, wait),) = listing.with_reasons(at(db, now).db, [ask_id], limits)
    return db.view(ask, wait)


def test_racing_claims_share_the_window(db):
    ids = enqueue(db, 20)
    with ThreadPoolExecutor(6) as pool:
        claims = pool.map(lambda _: submits.claim(at(db, START, TWO), ids), range(12))
    assert [each.ask_id for own in claims for each in own] == ids[:2]


def test_a_verdict_a_cancel_or_a_long_silence_frees_a_slot(db):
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


def test_lone_and_urgent_asks_are_found_behind_a_long_queue(db):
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


def test_a_timeout_runs_from_posting_however_long_the_queue_was(db):
    ids = enqueue(db, 20, timeout_seconds=60)
    posted = [each for turn in range(10) for each in sweep(db, TWO, START + turn * HOUR)]
    assert posted == ids
    assert state(db, ids[-1]).deadline == START + 9 * HOUR + 60


@pytest.mark.parametrize("within", [60, None])
def test_an_ask_ends_unposted_only_at_its_deadline_or_after_a_week(db, within):
    (ask_id,) = enqueue(db, timeout_seconds=60, decide_within_seconds=within)
    for now in START, START + 20, START + 40:
        record(db, claim(db, now=now), Failed("down"), now=now)
    end = START + (within or WEEK)
    assert (settle(db, end - 1), settle(db, end)) == ([], [ask_id])
    (event,), _ = events.feed(db, KEYLESS, 0, 9)
    (warning,) = event.data.warnings
    assert (event.type, warning.code) == ("ask.expired", "NOT_POSTED")
    assert "after 3 failed submits" in warning.message


@pytest.mark.parametrize("failures", [0, FAILURES_TO_OPEN_CIRCUIT], ids=["closed", "open circuit"])
def test_the_query_finds_what_the_plan_would_choose_from_the_whole_queue(db, failures):
    rng, now = random.Random(1), START + 600
    callers = [new_caller(db, name) for name in "abc"]
    for within in [None, 900, 2 * HOUR, 1200, None, 700]:
        enqueue(db, queue.DEPTH + 5, caller=rng.choice(callers), decide_within_seconds=within)
    with db.write() as connection:
        connection.execute(update(agents).values(submit_failures=failures))
        connection.execute(update(questions).values(failed_submits=1000 // questions.c.number))
    limits = replace(TWO, max_undecided=3)
    with db.read() as connection:
        everything = [
            Entry.of(decode_question(it), now) for it in connection.execute(select(questions))
        ]
        ((agent, found),) = queue.plans(connection, limits, now).items()
    assert found.posts == plan(everything, [], agent.state, Usage(0, 0, 0), limits, now).posts != []


def test_a_queued_ask_says_what_it_waits_for_until_when_and_with_how_many(db):
    *_, last = enqueue(db, 7)
    sweep(db, FIVE_AN_HOUR)
    wait = shown(db, last, FIVE_AN_HOUR).waiting_for
    assert (wait.code, wait.until.timestamp(), wait.queued) == ("MAX_UNDECIDED", START + 1200, 5)
    wait = shown(db, last, replace(TWO, submits=Rate(2, HOUR))).waiting_for
    assert (wait.code, wait.until.timestamp()) == ("SUBMIT_LIMIT", START + HOUR)


def test_waiting_for_the_window_is_not_overdue_work_but_an_unused_slot_is(db):
    enqueue(db, 5)
    sweep(db, TWO)

    def overdue(now):
        return snapshot.take(at(db, now).db, KEYLESS, TWO, now, default_agent=1).overdue["submit"]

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


def test_a_lone_urgent_ask_is_found_behind_two_long_queues(db):
    other = new_caller(db, "other")
    enqueue(db, 2 * queue.DEPTH, caller=other)
    sweep(db, TWO)
    enqueue(db, queue.DEPTH + 10, decide_within_seconds=600)
    sweep(db, TWO)
    lone = enqueue(db, caller=other, decide_within_seconds=600, now=START + 1)
    assert sweep(db, TWO, START + 1) == lone
