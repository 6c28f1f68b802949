"""Whatever a Celery client sends makes an ask or a log line, and the worker goes on."""

import uuid
from datetime import UTC, datetime

import pytest
from celery import Celery, chain

from tests.durability.helpers import fields, send_task
from tests.harness import Redis, Relay, eventually

UNKNOWN_TYPE = {"__type__": "one of the sender's own", "__value__": 1}


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def relay(service, redis):
    with Relay(service, REDIS_URL=redis.url, ASKRELAY_POLL_SCHEDULE=600) as running:
        yield running


@pytest.fixture
def sender(redis):
    with Celery(broker=redis.url, set_as_current=False) as app:
        yield app


@pytest.fixture(autouse=True)
def still_working(relay, service, redis):
    yield
    relay.opened(send_task(redis.url, fields(service)))


def send(sender, name="askrelay.ask", task_id=None, prompt="Private?", **options):
    options = {"kwargs": {"prompt": prompt}, "queue": "askrelay"} | options
    return sender.send_task(name, task_id=task_id or str(uuid.uuid4()), **options).id


def test_an_ask_for_the_owner_only_is_never_posted(relay, service, receiver, redis):
    only = {"owner_role": "only", "callback_url": receiver.url}
    for seconds, status in ((1, "expired"), (None, "failed")):
        given = fields(service, **only) | {"ask_owner_seconds": seconds}
        ask = receiver.event(send_task(redis.url, given))["data"]
        assert (ask["status"], service.posts(given["prompt"])) == (status, [])


@pytest.mark.parametrize("kind", ["chain", "link", "chord"])
def test_a_task_that_would_follow_fails_the_ask(kind, relay, service, receiver, redis, sender):
    given, task_id = fields(service, callback_url=receiver.url), str(uuid.uuid4())
    ask = sender.signature("askrelay.ask", kwargs=given, queue="askrelay", task_id=task_id)
    mine = sender.signature("mine", queue="theirs")
    if kind == "chain":
        chain(ask, mine, app=sender).apply_async()
    else:
        ask.apply_async(**{kind: mine})

    stored = receiver.event(f"ask_{task_id}")["data"]
    assert (stored["status"], service.posts(given["prompt"])) == ("failed", [])
    assert stored["error"]["message"].startswith(f"{kind}: cannot follow askrelay.ask")
    eventually(lambda: f"ask_{task_id}: refused: {kind}: cannot follow" in relay.log)
    relay.opened(send_task(redis.url, fields(service)))  # by when the first task has long ended
    with redis.client() as client:
        assert client.llen("theirs") == 0


@pytest.mark.parametrize("task_id", [("order", 17), 17, uuid.UUID(int=17), 1.5])
def test_an_id_that_is_not_text_is_taken_as_it_prints(task_id, relay, sender):
    send(sender, task_id=task_id)
    assert relay.opened(f"ask_{task_id}")


@pytest.mark.parametrize(
    "options",
    [
        {"headers": {"timelimit": 5}},
        {"headers": {"stamped_headers": 5, "stamps": 5}},
        {"headers": {"retries": "many", "chain": 5}},
        {"shadow": ["a list"], "parent_id": ["a list"], "root_id": {}},
        {"time_limit": 0.001, "countdown": 0.1},
        {"compression": "zlib", "priority": 9},
    ],
    ids=str,
)
def test_options_that_we_have_no_use_for_do_no_harm(options, relay, sender):
    assert relay.opened(f"ask_{send(sender, **options)}")


def test_celerys_first_protocol_is_understood(relay, redis):
    with Celery(broker=redis.url, set_as_current=False) as sender:
        sender.conf.task_protocol = 1
        assert relay.opened(f"ask_{send(sender)}")


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"name": "askrelay.aks"}, "no such task"),
        ({"name": "celery.starmap"}, "no such task"),
        ({"serializer": "pickle"}, "not a valid task in JSON"),
        ({"expires": 0}, "expired"),
        ({"headers": {"eta": "soon"}}, "not a valid task"),
        ({"headers": {"task": ["askrelay.ask"]}}, "cannot handle"),
        ({"headers": {"compression": "unheard of"}}, "cannot be decoded"),
        ({"headers": {"extra": UNKNOWN_TYPE}}, "cannot be decoded"),
        ({"kwargs": {"prompt": "Private?", "metadata": UNKNOWN_TYPE}}, "cannot be decoded"),
    ],
    ids=str,
)
def test_a_message_that_cannot_be_run_is_named_in_the_log(options, why, relay, sender):
    task_id = send(sender, **options)
    (line,) = eventually(lambda: [line for line in relay.log.splitlines() if task_id in line])
    assert "a message was dropped" in line and why in line
    assert "Private" not in relay.log


@pytest.mark.parametrize("args", [[], [17], ["ask_1"], [[None]], [["a"], ["b"]]], ids=str)
def test_a_step_with_the_wrong_arguments_is_named_in_the_log(args, relay, sender):
    task_id = send(sender, "askrelay.poll", args=args, kwargs={})
    eventually(lambda: task_id in relay.log)


def test_a_time_too_far_off_to_reckon_stops_nothing(sender, relay):
    send(sender, eta=datetime.max.replace(tzinfo=UTC))
    assert relay.server.alive


def test_a_repeated_key_is_logged_with_the_ask_that_stands(relay, sender):
    given = {"prompt": "Once?", "idempotency_key": "once"}
    first = relay.opened(f"ask_{send(sender, kwargs=given)}")["id"]
    second = send(sender, kwargs=given)
    eventually(lambda: f"ask_{second}: a repeat of {first}" in relay.log)


def test_another_apps_commands_are_not_ours(relay, sender):
    sender.control.shutdown()
    assert sender.control.ping(timeout=0.5) == []
    with Celery(broker=sender.conf.broker_url, set_as_current=False) as ours:
        ours.conf.control_exchange = "askrelay"
        assert ours.control.ping(timeout=30, limit=1)
