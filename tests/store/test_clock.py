"""The clock is set back, and every stored wait still ends when it would have."""

import socket

import pytest

from tests.rules.builders import START, TIMING, seen
from tests.store.actions import (
    UNLIMITED,
    at,
    claim,
    enqueue,
    poll,
    ready,
    record,
    state,
    submit,
)
from worker.asks.outcomes import Throttled
from worker.callers.keys import KEYLESS
from worker.limits.limiter import Limits, Rate
from worker.ops import clock, snapshot, upkeep
from worker.ops.heartbeat import Heartbeat
from worker.steps import endings, reads

HERE = socket.gethostname()
STEP = 600
BACK = START - STEP


def follow(db, now, host=HERE):
    return clock.follow_step_back(at(db, now).db, host, TIMING.lease)


def set_back(db, host=HERE, now=START):
    Heartbeat(at(db, now).db, TIMING).beat(None)
    return follow(db, now - STEP, host)


def test_a_pause_ends_when_it_would_have_and_moves_only_once(db):
    ids = enqueue(db)
    record(db, claim(db), Throttled("slow down", 30, status=429))
    assert set_back(db) == STEP
    assert follow(db, BACK) == 0
    assert ready(db, UNLIMITED, BACK + 29) == []
    assert ready(db, UNLIMITED, BACK + 31) == ids


def test_a_running_worker_notices_the_step_at_its_next_heartbeat(db):
    ids, heartbeat = enqueue(db), Heartbeat(at(db).db, TIMING)
    for now in START, BACK:
        at(db, now), heartbeat.beat(None)
    assert ready(db, UNLIMITED, BACK) == ids


def test_reads_go_on_under_their_limit(db):
    limits = Limits(None, Rate(2, 60), 0)
    ids = enqueue(db)
    submit(db, now=START)
    poll(db, seen(), now := START + 40, limits)
    due_at = state(db, ids[0]).question.due_at
    set_back(db, now=now)
    assert reads.ready(at(db, due_at - STEP - 1, limits)) == []
    assert reads.ready(at(db, due_at - STEP + 1, limits)) == ids


def test_a_new_ask_waits_no_longer_for_the_submit_limit(db):
    limits = Limits(Rate(1, 60), None, 0)
    enqueue(db)
    submit(db, limits)
    set_back(db)
    new = enqueue(db, now=BACK)
    assert ready(db, limits, BACK + 59) == []
    assert ready(db, limits, BACK + 61) == new


@pytest.mark.parametrize("claimed_at", [START, BACK], ids=["before", "since"])
def test_a_lease_lasts_its_term_and_no_longer(db, claimed_at):
    enqueue(db, now=claimed_at)
    claim(db, now=claimed_at)
    set_back(db)
    assert not endings.write_off_lost_submits(at(db, BACK + TIMING.lease - 1))
    assert "lost_submit" in upkeep.overdue(at(db, BACK + TIMING.lease + 60).db)
    assert endings.write_off_lost_submits(at(db, BACK + TIMING.lease + 60))


def test_a_step_between_a_clean_stop_and_the_next_start(db):
    Heartbeat(at(db).db, TIMING).stop()
    assert snapshot.take(db, KEYLESS, UNLIMITED, START).workers == []
    assert follow(db, BACK) == STEP


def test_another_machines_heartbeat_moves_nothing_and_shows_no_live_worker(db):
    assert set_back(db, host="elsewhere") == 0
    assert snapshot.take(db, KEYLESS, UNLIMITED, BACK).live_workers == []
