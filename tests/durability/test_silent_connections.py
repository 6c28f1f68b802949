"""The open connections to Postgres fall silent, as when a proxy fails over. New ones work."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.durability.helpers import database, fields, in_mid_submit, lateness, outlast, when
from tests.harness import Redis, Relay, eventually
from tests.harness.proxy import Proxy
from worker.db.faults import FROZEN_SECONDS

pytestmark = pytest.mark.slow

WAITING = (
    "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.fixture
def proxy(start, postgres):
    return start(Proxy(postgres))


@pytest.fixture
def redis(start):
    return start(Redis())


@pytest.fixture
def relay(start, service, proxy, redis):
    relay = start(Relay.split(service, proxy, redis, may_degrade=True))
    relay.env = relay.env | {"DATABASE_URL": proxy.around(relay.env["DATABASE_URL"])}
    return relay


def fall_silent_in_a_queue_for_a_lock(relay, service, proxy):
    """Five transactions are to get the feed's lock in turn, and never hear of it.

    Returns the ask whose deadline the first of them was keeping.
    """

    def waiting():
        with database(relay) as connection:
            return connection.execute(WAITING).rowcount

    others = [relay.opened(relay.ask(**fields(service))["id"]) for _ in range(4)]
    ask = relay.ask(**fields(service, decide_within_seconds=5))
    outlast(4, since=when(ask, "created_at"))
    pool = ThreadPoolExecutor(len(others))
    with database(relay) as connection:
        connection.execute("SELECT FROM relay FOR UPDATE")
        eventually(waiting)
        for other in others:
            pool.submit(relay.http.post, f"/v1/asks/{other['id']}/cancel")
        eventually(lambda: waiting() > len(others))
        proxy.fall_silent()
    pool.shutdown(wait=False)
    return ask


def test_a_deadline_is_kept(relay, service, proxy):
    ask = relay.opened(relay.ask(**fields(service, decide_within_seconds=5))["id"])
    outlast(4, since=when(ask, "created_at"))
    proxy.fall_silent()
    assert lateness(relay.settled(ask["id"])) < 5


def test_orphaned_transactions_do_not_each_hold_up_a_deadline(relay, service, proxy):
    ask = fall_silent_in_a_queue_for_a_lock(relay, service, proxy)
    began = time.time()
    relay.settled(ask["id"], 60)
    assert time.time() - began < 3 * FROZEN_SECONDS


def test_sigterm_is_a_clean_stop_though_redis_restarts_too(relay, service, proxy, redis):
    (worker,) = relay.workers
    ask, hold = in_mid_submit(relay, service)
    fall_silent_in_a_queue_for_a_lock(relay, service, proxy)
    worker.freeze()
    outlast(1, since=time.time())
    worker.thaw()
    worker.send_signal(signal.SIGTERM)
    outlast(5, since=time.time())
    redis.restart()
    hold.release()
    assert worker.wait() == 0, worker.log
    assert relay.opened(ask["id"])["uncertain_submits"] == 0
