"""What waits for a lock on Postgres holds up no lease, and acts on what it finds afterwards."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.durability.helpers import (
    AGREED,
    LEASE,
    database,
    fields,
    in_mid_read,
    in_mid_submit,
    outlast,
)
from tests.harness import Relay, eventually


@pytest.fixture
def relay(start, service, postgres, redis):
    return start(Relay.split(service, postgres, redis, ASKRELAY_LEASE_SECONDS=LEASE))


def until_waiting(relay, count):
    def waiting():
        with database(relay) as connection:
            ours = "datname = current_database() AND wait_event_type = 'Lock'"
            return connection.execute(f"SELECT FROM pg_stat_activity WHERE {ours}").rowcount

    eventually(lambda: waiting() >= count)


def test_a_lease_is_renewed_while_many_tasks_wait(relay, service):
    ask, hold = in_mid_submit(relay, service, *AGREED)
    with database(relay) as connection:
        connection.execute("SELECT FROM agents FOR NO KEY UPDATE")
        for _ in range(20):
            relay.ask(**fields(service, *AGREED))
        outlast(LEASE + 1, since=time.time())
        lease = "SELECT leased_until FROM questions WHERE asked_by = %s"
        assert connection.execute(lease, [ask["id"]]).fetchone()[0] > time.time()
    hold.release()
    assert relay.settled(ask["id"])["uncertain_submits"] == 0


def test_a_reply_is_recorded_while_other_tasks_wait_to_claim(relay, service):
    ask, hold = in_mid_read(relay, service, *AGREED)
    relay.opened(relay.ask(**fields(service))["id"])
    with database(relay) as connection:
        connection.execute("SELECT FROM agents FOR NO KEY UPDATE")
        until_waiting(relay, 1)
        hold.release()
        assert relay.settled(ask["id"], timeout=15)["status"] == "consensus"


def test_an_ask_does_not_share_a_question_that_was_erased_while_it_waited(relay, service):
    asked = fields(service, *AGREED, reuse_within_seconds=3600)
    first = relay.settled(relay.ask(**asked)["id"])
    with ThreadPoolExecutor() as pool, database(relay) as connection:
        connection.execute("SELECT FROM questions FOR NO KEY UPDATE")
        deleting = pool.submit(relay.http.delete, f"/v1/asks/{first['id']}")
        until_waiting(relay, 1)
        asking = pool.submit(relay.ask, **asked)
        until_waiting(relay, 2)
    assert deleting.result().status_code == 204
    second = relay.settled(asking.result()["id"])
    assert (second["status"], second["reused_from"]) == ("consensus", None)


def test_tasks_that_waited_claim_nothing_after_sigterm(relay, service):
    """A call that began so late could be cut off by the exit."""
    (worker,) = relay.workers
    with database(relay) as connection:
        connection.execute("SELECT FROM agents FOR NO KEY UPDATE")
        asks = [relay.ask(**fields(service)) for _ in range(5)]
        until_waiting(relay, 1)
        outlast(1, since=time.time())
        worker.send_signal(signal.SIGTERM)
        eventually(lambda: worker.logged("Warm shutdown"))
        outlast(0.5, since=time.time())
    assert worker.wait() == 0
    # One task was already in the middle of its claim.
    assert sum(len(service.posts(ask["prompt"])) for ask in asks) <= 1


def test_a_request_that_waits_too_long_gets_a_429_and_stores_nothing(relay, service):
    with database(relay) as connection:
        connection.execute("SELECT FROM callers FOR UPDATE")
        reply = relay.http.post("/v1/asks", json=fields(service))
    assert (reply.status_code, "the database is busy" in reply.text) == (429, True)
    assert relay.http.get("/v1/asks").json()["asks"] == []
