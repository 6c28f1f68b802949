"""Real workers take an ask to each ending, by each way in."""

import uuid
from datetime import datetime

import pytest
from celery import Celery

from tests.durability.helpers import database
from tests.harness import Reply, eventually

OPTIONS = ["Entschuldigen 🙏", "Just state it"]


def send_task(relay, *args, task_id=None, **fields):
    with Celery(broker=relay.env["REDIS_URL"]) as producer:
        sent = producer.send_task("askrelay.ask", args, fields, queue="askrelay", task_id=task_id)
    return f"ask_{sent.id}"


class WayIn:
    def __init__(self, relay, receiver, by_message):
        self.relay, self.receiver, self.by_message = relay, receiver, by_message
        self.prompt = f"Größe — which? {uuid.uuid4()}"

    def ask(self, **given):
        fields = {"prompt": self.prompt, "options": OPTIONS, "fallback": OPTIONS[0]} | given
        fields["callback_url"] = self.receiver.url
        return (
            send_task(self.relay, **fields) if self.by_message else self.relay.ask(**fields)["id"]
        )

    def ending(self, ask_id):
        """The one settling webhook, verified, and checked against what is stored."""
        event, stored = self.receiver.event(ask_id), self.relay.get(ask_id)
        assert (event["type"], event["sequence"]) == (f"ask.{stored['status']}", 1)
        assert (event["data"]["latest"], event["data"]["prompt"]) == (stored["latest"], self.prompt)
        assert [each["id"] for each in self.relay.events(ask_id)] == [event["id"]]
        return stored


@pytest.fixture(params=["sqlite-http", "postgres-http", "postgres-send_task"])
def way_in(request, receiver):
    relay = request.getfixturevalue("relay" if "sqlite" in request.param else "split_relay")
    return WayIn(relay, receiver, by_message="send_task" in request.param)


def outcome(ask):
    return ask["status"], ask["latest"]["by"], ask["latest"]["answer"]


def test_consensus(way_in, service):
    service.answer(way_in.prompt, 1, 1, 0, 1)
    ask = way_in.ending(way_in.ask(metadata={"task": [42, "é"]}))
    assert outcome(ask) == ("consensus", "crowd", OPTIONS[1])
    assert (ask["metadata"], ask["watching"], ask["simulated"]) == (
        {"task": [42, "é"]},
        True,
        False,
    )
    assert len(service.asked(way_in.prompt)) == 1


def test_completed(way_in, service):
    service.answer(way_in.prompt, 0, 1)
    ask = way_in.ending(way_in.ask(min_responses=2))
    assert (*outcome(ask), ask["watching"]) == ("completed", "fallback", OPTIONS[0], False)


def test_expired_then_revised(way_in, service):
    service.expire_in(way_in.prompt, 0.5)
    ask = way_in.ending(way_in.ask())
    assert outcome(ask) == ("expired", "fallback", OPTIONS[0])
    service.answer(way_in.prompt, 1, 1)
    event = way_in.receiver.event(ask["id"], "ask.revised")
    assert (event["sequence"], event["data"]["latest"]["revision"]) == (2, 1)
    assert way_in.relay.events(ask["id"])[0]["data"]["latest"] == ask["latest"]
    assert event["data"]["latest"]["answer"] == OPTIONS[1]


def test_failed(way_in, service):
    service.on_post(way_in.prompt, Reply.error(400, "VALIDATION_ERROR", "too vague"))
    ask = way_in.ending(way_in.ask())
    assert outcome(ask) == ("failed", "fallback", OPTIONS[0])
    assert "too vague" in ask["error"]["message"]


def test_cancelled(way_in):
    ask_id = way_in.relay.opened(way_in.ask())["id"]
    first = way_in.relay.cancel(ask_id)
    assert way_in.relay.cancel(ask_id)["settled_at"] == first["settled_at"]
    ask = way_in.ending(ask_id)
    assert (*outcome(ask), ask["watching"]) == ("cancelled", "fallback", OPTIONS[0], False)


def test_the_callers_own_deadline_is_counted_from_acceptance(any_relay):
    ask = any_relay.settled(any_relay.ask(decide_within_seconds=1)["id"])
    took = datetime.fromisoformat(ask["settled_at"]) - datetime.fromisoformat(ask["created_at"])
    assert outcome(ask) == ("expired", "none", None)
    assert took.total_seconds() >= 1


def test_a_question_that_the_service_loses_fails(any_relay, service):
    ask = any_relay.opened(any_relay.ask()["id"])
    service.forget(ask["question_id"])
    assert any_relay.settled(ask["id"])["error"]["code"] == "QUESTION_NOT_FOUND"


def test_strangers_text_is_stored_and_signed_whatever_it_holds(any_relay, service, receiver):
    ask = any_relay.ask(callback_url=receiver.url, min_responses=3)
    service.answer(ask["prompt"], "a\x00b\ud800", "  ", "<b>📚</b>")
    answers = [each["answer"] for each in receiver.event(ask["id"])["data"]["responses"]]
    assert answers == ["a\ufffdb\ufffd", "<b>📚</b>"]


def test_a_message_sent_twice_makes_one_ask(split_relay, service):
    task_id = str(uuid.uuid4())
    ask_id, _ = (send_task(split_relay, task_id=task_id, prompt=task_id) for _ in range(2))
    split_relay.opened(ask_id)
    eventually(lambda: len(service.reads(task_id)) >= 3)
    assert len(service.asked(task_id)) == 1


@pytest.mark.parametrize(
    ("args", "bad", "field"),
    [
        ((), {"min_responses": 99}, "min_responses"),
        ((), {"prompt": "a\x00"}, "prompt"),
        ((), {"self": 1}, "self"),
        (("positional",), {}, "args"),
    ],
)
def test_an_invalid_message_is_stored_as_failed_and_told(split_relay, receiver, args, bad, field):
    fields = {"prompt": "Name?", "fallback": "Ada", "metadata": {"n": 1}} | bad
    ask = receiver.event(send_task(split_relay, *args, **fields, callback_url=receiver.url))["data"]
    assert (*outcome(ask), ask["metadata"]) == ("failed", "fallback", "Ada", {"n": 1})
    assert ask["error"]["message"].startswith(field)


def test_a_message_that_the_database_refuses_is_retried_and_then_failed(split_relay, receiver):
    with database(split_relay) as connection:
        connection.execute("ALTER TABLE questions ADD CHECK (body NOT LIKE '%Unstorable%')")
    ask_id = send_task(split_relay, prompt="Unstorable?", fallback="No", callback_url=receiver.url)
    ask = receiver.event(ask_id, timeout=60)["data"]
    assert (*outcome(ask), ask["error"]["code"]) == ("failed", "fallback", "No", "SERVER_ERROR")
    assert split_relay.log.count(f"{ask_id}: not stored yet") == 3


def test_a_task_id_with_a_slash_can_still_be_read(split_relay):
    send_task(split_relay, task_id="orders/7", prompt="Slash?")
    assert split_relay.opened("ask_orders~2f7")["prompt"] == "Slash?"


def test_an_invalid_callback_is_not_told(split_relay):
    ask = split_relay.settled(send_task(split_relay, prompt="Name?", callback_url="ftp://x"))
    assert ask["error"]["message"].startswith("callback_url")
    assert split_relay.events(ask["id"])[0]["delivery"] is None
