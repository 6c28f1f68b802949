"""Redis is disposable."""

import time
from contextlib import closing, contextmanager

import pytest

from tests.durability.helpers import (
    AGREED,
    database,
    delivered,
    event_types,
    fields,
    is_unacknowledged,
    send_task,
)
from tests.harness import Redis, Relay, eventually, free_port

ANSWERS_WITHIN = 2


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def relay(service, postgres, redis):
    with Relay.split(service, postgres, redis, may_degrade=True) as running:
        yield running


@contextmanager
def stopped(redis):
    redis.kill()
    yield
    redis.start()


@contextmanager
def frozen(redis):
    redis.freeze()
    yield
    redis.thaw()


@contextmanager
def flushed(redis):
    redis.flush()
    yield


@contextmanager
def full(redis):
    with redis.client() as client:
        client.config_set("maxmemory", 1)
        yield
        client.config_set("maxmemory", 0)


@contextmanager
def read_only(redis):
    with redis.client() as client:
        client.replicaof("127.0.0.1", free_port())
        yield
        client.replicaof("NO", "ONE")


@pytest.mark.parametrize("outage", [full, read_only, flushed, frozen, stopped])
def test_asks_are_taken_and_finished_without_redis(outage, relay, service, receiver, redis):
    before = relay.opened(relay.ask(**fields(service, callback_url=receiver.url))["id"])
    with outage(redis):
        asks = [before]
        for _ in range(5):
            began = time.monotonic()
            asks.append(relay.ask(**fields(service, *AGREED, callback_url=receiver.url)))
            assert time.monotonic() - began < ANSWERS_WITHIN
        assert relay.http.get("/readyz").status_code == 200
        service.answer(before["prompt"], *AGREED)
        for ask in asks:
            delivered(relay, ask)
            assert event_types(relay, ask) == ["ask.consensus"]
            assert len(service.asked(ask["prompt"])) == 1

    relay.opened(send_task(redis.url, fields(service, *AGREED)))
    assert relay.workers[0].alive and relay.server.alive
    if outage in (full, read_only):
        assert "Traceback" not in relay.log


def test_a_cluster_is_named_once_and_the_work_goes_on(service, start):
    cluster = start(Redis(args=["--cluster-enabled", "yes", "--cluster-port", free_port()]))
    relay = Relay(service, REDIS_URL=cluster.url, may_degrade=True)
    start(closing(relay)).server.start()
    relay.server.wait_until(lambda: relay.server.logged("cannot be used: it is a cluster"))
    assert relay.settled(relay.ask(**fields(service, *AGREED))["id"])["status"] == "consensus"
    assert (relay.log.count("cannot be used"), relay.degraded) == (1, True)
    assert "Traceback" not in relay.log


def test_a_worker_outlives_a_restart_while_it_holds_an_unacknowledged_message(
    relay, service, redis
):
    """Celery 5.7.0 exits here, with "'NoneType' object has no attribute 'hostname'"."""
    held = send_task(redis.url, fields(service), countdown=3600)
    eventually(lambda: is_unacknowledged(redis, held))
    redis.kill()
    redis.start()
    ask_id = send_task(redis.url, fields(service))
    relay.workers[0].wait_until(lambda: relay.http.get(f"/v1/asks/{ask_id}").is_success, 30)


def test_a_message_is_kept_if_neither_it_nor_its_retry_can_be_stored(relay, service, redis):
    with redis.client() as client, database(relay) as connection:
        connection.execute("SELECT FROM callers FOR UPDATE")
        ask_id = send_task(redis.url, fields(service))
        waiting = "SELECT pid FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        (storing,) = eventually(lambda: connection.execute(waiting).fetchone())
        client.execute_command("ACL SETUSER default -lpush")
        connection.execute("SELECT pg_terminate_backend(%s)", [storing])
        eventually(lambda: relay.workers[0].logged("reject"))
        client.execute_command("ACL SETUSER default +lpush")
    relay.opened(ask_id)
