"""A worker is killed, or frozen, while it holds one of everything."""

import time
from types import SimpleNamespace

import pytest

from tests.durability.helpers import (
    AGREED,
    DEFAULTS,
    database,
    delivered,
    event_types,
    fields,
    in_mid_delivery,
    in_mid_read,
    in_mid_submit,
    is_unacknowledged,
    send_task,
    when,
)
from tests.harness import Hold, Receiver, Redis, Relay, Reply, eventually
from worker.db.database import Database

MOVING_WITHIN = 15


@pytest.fixture(scope="module", autouse=True)
def killed(service, postgres):
    """The first worker reads at once, so as to be caught at it. The next has default settings."""
    with Redis() as redis, Receiver() as receiver, Relay.split(service, postgres, redis) as relay:
        scene = SimpleNamespace(relay=relay, receiver=receiver)
        scene.submit, _ = in_mid_submit(relay, service)
        scene.cancelled, _ = in_mid_submit(relay, service)
        relay.cancel(scene.cancelled["id"])
        scene.read, _ = in_mid_read(relay, service, *AGREED)
        scene.delivery, _ = in_mid_delivery(relay, service, receiver)
        with database(relay) as connection:
            connection.execute("SELECT FROM callers FOR UPDATE")  # so that nothing can be stored
            scene.message_id = send_task(redis.url, fields(service))
            eventually(lambda: is_unacknowledged(redis, scene.message_id))
            relay.workers[0].kill()
        for name in DEFAULTS:
            del relay.env[name]
        relay.start()
        scene.up_at = time.time()
        yield scene


@pytest.fixture(scope="module", autouse=True)
def frozen(service, postgres, killed):
    with Redis() as redis, Receiver() as receiver, Relay.split(service, postgres, redis) as relay:
        scene = SimpleNamespace(relay=relay, receiver=receiver, sleeper=relay.workers[0])
        scene.submit, submit_hold = in_mid_submit(relay, service, *AGREED)
        scene.read, read_hold = in_mid_read(relay, service, 1)
        service.answer(scene.read["prompt"], 1, 1)
        delivery_hold = Hold(Reply(500))
        receiver.reply(delivery_hold)
        scene.delivery = relay.ask(**fields(service, *AGREED, callback_url=receiver.url))
        eventually(lambda: delivery_hold.held)
        scene.sleeper.freeze()
        for hold in (submit_hold, read_hold, delivery_hold):
            hold.release()
        relay.workers.append(relay.process("worker"))
        relay.start()
        yield scene


@pytest.fixture(scope="module")
def thawed(frozen):
    """The other worker has finished all three, and then the first finds its stale replies."""
    relay = frozen.relay
    asks = frozen.submit, frozen.read, frozen.delivery
    frozen.before = {ask["id"]: relay.settled(ask["id"]) for ask in asks}
    delivered(relay, frozen.delivery)
    frozen.sleeper.thaw()
    assert frozen.sleeper.stop() == 0  # which waits for its calls to be recorded
    return frozen


@pytest.fixture(scope="module", autouse=True)
def stuck(frozen):
    """Two of the relay's own connections, whose process stops in mid-transaction.

    One is between statements. The other is part-way through a batch of them, which Postgres
    does not count as idle.
    """
    url = frozen.relay.env["DATABASE_URL"]
    db = Database(url.replace("postgresql:", "postgresql+psycopg:"))
    between, within = (db.engine.raw_connection().driver_connection for _ in range(2))
    between.execute("BEGIN; SELECT FROM relay FOR UPDATE")
    within.execute("BEGIN")
    within.pgconn.enter_pipeline_mode()
    within.pgconn.send_query_params(b"SELECT FROM agents FOR UPDATE", [])
    within.pgconn.flush()
    yield [between.info.backend_pid, within.info.backend_pid]
    for connection in (between, within):
        connection.close()


def test_a_held_submit_is_made_again_and_declared(killed, service):
    ask = killed.relay.opened(killed.submit["id"])
    first, second = service.asked(ask["prompt"])
    assert second.created_at - killed.up_at < MOVING_WITHIN
    assert (ask["question_id"], ask["uncertain_submits"]) == (second.id, 1)
    assert first.body["idempotency_key"] == second.body["idempotency_key"]


def test_a_held_submit_that_was_cancelled_is_declared_and_not_made_again(killed, service):
    ask = killed.relay.until(killed.cancelled["id"], lambda ask: ask["uncertain_submits"])
    assert (ask["status"], len(service.posts(ask["prompt"]))) == ("cancelled", 1)


def test_a_held_read_is_made_again_with_no_second_question(killed, service):
    ask = killed.relay.settled(killed.read["id"])
    assert when(ask, "settled_at") - killed.up_at < MOVING_WITHIN
    assert (ask["uncertain_submits"], len(service.asked(ask["prompt"]))) == (0, 1)
    assert event_types(killed.relay, ask) == ["ask.consensus"]


def test_a_held_webhook_is_sent_again_under_the_same_id(killed):
    delivered(killed.relay, killed.delivery)
    first, second = killed.receiver.received
    assert second.time - killed.up_at < MOVING_WITHIN
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)


def test_a_held_send_task_message_is_stored(killed, service):
    ask = killed.relay.opened(killed.message_id)
    assert when(ask, "created_at") - killed.up_at < MOVING_WITHIN
    assert len(service.asked(ask["prompt"])) == 1


def test_a_frozen_process_loses_its_locks(frozen, stuck):
    def still_there():
        with database(frozen.relay) as connection:
            query = "SELECT pid FROM pg_stat_activity WHERE pid = ANY(%s)"
            return connection.execute(query, [stuck]).fetchall()

    eventually(lambda: not still_there(), MOVING_WITHIN)


def test_a_worker_that_comes_back_changes_nothing(thawed):
    for ask_id, before in thawed.before.items():
        # Its stale read did succeed, and is noted as the last.
        assert thawed.relay.get(ask_id) | {"last_read_at": before["last_read_at"]} == before
        assert event_types(thawed.relay, before) == ["ask.consensus"]


def test_the_question_that_a_frozen_worker_made_is_declared(thawed, service):
    ask = thawed.relay.get(thawed.submit["id"])
    assert (ask["uncertain_submits"], len(service.asked(ask["prompt"]))) == (1, 2)


def test_a_stale_failure_does_not_undo_a_delivery(thawed):
    (event,) = thawed.relay.events(thawed.delivery["id"])
    assert (event["delivery"]["status"], len(event["delivery"]["attempts"])) == ("delivered", 2)
