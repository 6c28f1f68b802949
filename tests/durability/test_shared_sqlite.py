"""Four processes enqueue and work on one SQLite file."""

import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.durability.helpers import AGREED, LEASE, fields, in_mid_submit, outlast
from tests.harness import Relay, eventually
from worker.asks.timing import LAST_READ_GRACE

PROCESSES = 4
ASKS_EACH = 50


@pytest.fixture
def relays(service, tmp_path):
    # No worker is lost here, so a lease that ran out on a busy machine would only repeat a call.
    shared = {"ASKRELAY_DATA_DIR": tmp_path, "ASKRELAY_LEASE_SECONDS": 60}
    relays = [Relay(service, **shared) for _ in range(PROCESSES)]
    try:
        with ThreadPoolExecutor(PROCESSES) as pool:
            list(pool.map(Relay.start, relays))  # at once, so that they race to make the file
        yield relays
    finally:
        for relay in relays:
            relay.close()


def test_no_update_is_lost_and_the_file_is_never_locked(relays, service, receiver):
    def ask(**more):
        return fields(service, *AGREED, callback_url=receiver.url, **more)

    def enqueue(relay):
        own = [ask() for _ in range(ASKS_EACH)]
        return {relay.ask(**each)["id"] for each in shared + own}

    shared = [ask(idempotency_key=f"shared-{number}") for number in range(20)]
    with ThreadPoolExecutor(PROCESSES) as pool:
        ids = set().union(*pool.map(enqueue, relays))
    assert len(ids) == PROCESSES * ASKS_EACH + len(shared)

    eventually(lambda: len(receiver.received) >= len(ids), 60)
    feed = relays[0].http.get("/v1/events", params={"limit": 1000}).json()["events"]
    once_each = Counter((ask_id, "ask.consensus") for ask_id in ids)
    assert Counter((e["data"]["id"], e["type"]) for e in feed) == once_each
    assert Counter((e["data"]["id"], e["type"]) for e in receiver.events()) == once_each
    assert len(service.questions) == len(ids)
    for relay in relays:
        assert "locked" not in relay.log and "ERROR" not in relay.log
    assert sum("webhook delivered" in relay.log for relay in relays) > 1


def test_a_write_lock_held_for_longer_than_a_lease_doubles_no_question(start, service, tmp_path):
    shared = {"ASKRELAY_DATA_DIR": tmp_path, "ASKRELAY_LEASE_SECONDS": LEASE}
    relays = [start(Relay(service, **shared)) for _ in range(2)]
    ask, hold = in_mid_submit(relays[0], service, *AGREED)
    with closing(sqlite3.connect(tmp_path / "askrelay.db", timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        outlast(LEASE + 0.5, since=time.time())
    outlast(LAST_READ_GRACE + 0.5, since=time.time())
    hold.release()
    ask = relays[0].settled(ask["id"])
    assert (len(service.asked(ask["prompt"])), ask["uncertain_submits"]) == (1, 0)
