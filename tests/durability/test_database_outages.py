"""Postgres is stopped, or frozen, for longer than a lease."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.durability.helpers import (
    AGREED,
    LEASE,
    delivered,
    event_types,
    fields,
    in_mid_submit,
    is_unacknowledged,
    outlast,
    send_task,
)
from tests.harness import Postgres, Receiver, Redis, Relay, Service, eventually
from worker.asks.timing import LAST_READ_GRACE

PROMPTLY = 7


def live_through(down, up, stack):
    run = stack.enter_context
    postgres, redis, service, receiver = (run(p()) for p in (Postgres, Redis, Service, Receiver))
    relay = run(Relay.split(service, postgres, redis, ASKRELAY_LEASE_SECONDS=LEASE))
    scene = SimpleNamespace(relay=relay, service=service, redis=redis)
    scene.open = relay.opened(relay.ask(**fields(service, callback_url=receiver.url))["id"])
    scene.answered, answered_hold = in_mid_submit(relay, service, *AGREED)
    scene.unanswered, unanswered_hold = in_mid_submit(relay, service, *AGREED)
    scene.retried = fields(service, *AGREED, idempotency_key="during-the-outage")

    down(postgres)
    down_at = time.time()
    answered_hold.release()
    service.answer(scene.open["prompt"], *AGREED)
    scene.message_ids = [send_task(redis.url, fields(service, *AGREED)) for _ in range(5)]
    requests = {
        "enqueue": lambda: relay.http.post("/v1/asks", json=scene.retried),
        "read": lambda: relay.http.get(f"/v1/asks/{scene.open['id']}"),
        "readyz": lambda: relay.http.get("/readyz"),
        "healthz": lambda: relay.http.get("/healthz"),
    }
    with ThreadPoolExecutor(len(requests)) as pool:
        replies = pool.map(lambda request: request(), requests.values())
        scene.replies = dict(zip(requests, replies, strict=True))
    eventually(lambda: is_unacknowledged(redis, scene.message_ids[0]))
    outlast(LEASE + 0.5, since=down_at)
    up(postgres)
    relay.wait_ready()
    outlast(LAST_READ_GRACE + 1, since=time.time())
    unanswered_hold.release()
    return scene


@pytest.fixture(scope="module")
def outages():
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        yield {
            "stopped": pool.submit(live_through, Postgres.stop, Postgres.start, stack),
            "frozen": pool.submit(live_through, Postgres.freeze, Postgres.thaw, stack),
        }


@pytest.fixture(params=["stopped", "frozen"])
def outage(request, outages):
    return outages[request.param].result()


@pytest.mark.parametrize("route", ["enqueue", "read", "readyz"])
def test_the_api_answers_503_and_says_why(outage, route):
    reply = outage.replies[route]
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "DATABASE_UNAVAILABLE")
    assert "the database is unavailable: " in reply.json()["error"]["message"]
    assert reply.headers["Retry-After"].isdecimal()
    assert reply.elapsed.total_seconds() < PROMPTLY


def test_the_process_stays_healthy(outage):
    assert outage.replies["healthz"].status_code == 200


def test_a_question_id_that_could_not_be_stored_is_kept(outage):
    ask = outage.relay.settled(outage.answered["id"])
    (question,) = outage.service.asked(ask["prompt"])
    assert (ask["question_id"], ask["uncertain_submits"]) == (question.id, 0)


def test_a_submit_that_is_still_out_is_not_written_off(outage):
    ask = outage.relay.settled(outage.unanswered["id"])
    assert (len(outage.service.asked(ask["prompt"])), ask["uncertain_submits"]) == (1, 0)


def test_open_asks_go_on(outage):
    delivered(outage.relay, outage.open)
    assert event_types(outage.relay, outage.open) == ["ask.consensus"]


def test_send_task_messages_are_stored_once_and_only_then_acknowledged(outage):
    for ask_id in outage.message_ids:
        ask = outage.relay.settled(ask_id)
        assert (ask["status"], len(outage.service.asked(ask["prompt"]))) == ("consensus", 1)
        eventually(lambda ask_id=ask_id: not is_unacknowledged(outage.redis, ask_id))


def test_a_refused_request_can_be_repeated_under_its_key(outage):
    ask = outage.relay.settled(outage.relay.ask(**outage.retried)["id"])
    assert len(outage.service.asked(ask["prompt"])) == 1
