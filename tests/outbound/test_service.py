"""The service client against a real socket: every kind of reply has its typed outcome."""

import asyncio
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from tests.harness import Drip, Drop, Endless, Reply, free_port
from tests.rules.builders import opened, queued
from worker.asks.outcomes import (
    Barred,
    Created,
    Failed,
    NoSuchQuestion,
    Refused,
    Seen,
    Throttled,
    Uncertain,
)
from worker.errors import SetupError
from worker.steps import service as client

AGENT = "secret-agent-id"


def call(url, method, ask, seconds=20, simulated=False):
    claim = SimpleNamespace(question=ask.question, agent=SimpleNamespace(agent_id=AGENT))

    async def once():
        return await getattr(client.Service(url, seconds, simulated=simulated), method)(claim)

    return asyncio.run(once())


def submit(service, step, **given):
    service.on_post(None, step)
    return call(service.url, "submit", queued(**given))


def read(service, step):
    service.on_get(None, step)
    return call(service.url, "read", opened())


def test_only_the_questions_own_fields_are_sent(service):
    created = submit(service, None, fallback="A", metadata={"private": 1}, idempotency_key="mine")
    post = service.posts()[-1]
    assert created == Created(post.question_id, pytest.approx(post.time + 3600, abs=5))
    assert (post.agent_id, post.headers["X-Idempotency-Key"]) == (AGENT, "ask_1")
    assert post.json == {
        "prompt": "Which?",
        "type": "multiple_choice",
        "options": ["A", "B", "C"],
        "audience": ["general"],
        "min_responses": 5,
        "timeout_seconds": 3600,
        "idempotency_key": "ask_1",
    }


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (Reply(201, {"question_id": "q_1", "expires_at": "soon"}), Created),
        (400, Refused),
        (Reply(413, "<html>"), Refused),
        (Reply(201, {"question_id": "q_1"}, {client.SANDBOX_HEADER: "true"}), Refused),
        (401, Throttled),
        (403, Barred),
        (429, Throttled),
        (503, Failed),
        (500, Uncertain),
        (502, Uncertain),
        (504, Uncertain),
        (Drop(), Uncertain),
        (Reply(201, "<html>"), Uncertain),
        (Reply(201, {"question_id": "q\x00"}), Uncertain),
        (Reply(201, "[" * 100_000), Uncertain),
        (Endless(201), Uncertain),
    ],
)
def test_submit_outcomes(service, step, kind):
    assert type(submit(service, step)) is kind


def test_no_connection_is_known_to_have_sent_nothing():
    outcome = call(f"http://127.0.0.1:{free_port()}", "submit", queued())
    assert (type(outcome), outcome.reached) == (Failed, False)


def test_the_time_limit_covers_the_whole_call(service):
    service.on_post(None, Drip(0.1))
    outcome = call(service.url, "submit", queued(), seconds=0.5)
    assert outcome == Uncertain("no reply from the service: timed out")


def test_the_services_message_is_kept_without_the_agent_id(service):
    reason = submit(service, Reply.error(400, "VALIDATION_ERROR", f"bad\x00 for {AGENT}")).reason
    assert reason.code == "VALIDATION_ERROR"
    assert reason.message == "the service answered 400: bad\ufffd for [agent id]"


@pytest.mark.parametrize(
    "headers",
    [
        lambda now: {"Retry-After": "120", "X-RateLimit-Reset": int(now) + 900},
        lambda now: {"Retry-After": formatdate(now + 120, usegmt=True)},
        lambda now: {"Retry-After": "nonsense", "X-RateLimit-Reset": int(now) + 120},
    ],
)
def test_how_long_to_pause(service, headers):
    outcome = submit(service, Reply(429, headers=headers(time.time())))
    assert outcome.retry_after == pytest.approx(120, abs=10)


ONE = [{"selected_option": 0}]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"status": "PARTIAL", "current_responses": 0, "responses": ONE}, Seen(ONE)),
        ({"status": "CLOSED", "summary": {"B": 9}, "responses": ONE}, Seen(ONE, closed=True)),
        (
            {"status": "PARTIAL", "closed_at": "2026-01-01", "responses": ONE},
            Seen(ONE, closed=True),
        ),
        ({"status": "EXPIRED"}, Seen([], expired=True)),
        ({"status": ["NEW"], "responses": ONE}, Seen(ONE)),
    ],
)
def test_reads_as_documented_and_as_observed(service, body, expected):
    assert read(service, Reply(200, body)) == expected


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (Reply.error(404, "QUESTION_NOT_FOUND"), NoSuchQuestion),
        (Reply(404, {"message": "Not Found"}), Failed),
        (Reply(200, {"status": "OPEN", "responses": "none"}), Failed),
        (Reply(200, "<html>"), Failed),
        (429, Throttled),
        (Reply.error(403, "AGENT_QUOTA_EXCEEDED"), Throttled),
        (Reply(403, {"message": "Forbidden"}), Failed),
    ],
)
def test_failed_reads(service, step, kind):
    assert type(read(service, step)) is kind


def test_a_simulated_ask_is_never_posted_to_anything_but_the_sandbox(service):
    ask = queued(prompt="Only pretending?")
    outcome = call(service.url, "submit", ask, simulated=True)
    assert (type(outcome), service.posts("Only pretending?")) == (Failed, [])


def test_a_proxy_is_used_and_a_bad_one_is_named_but_not_shown(receiver, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", receiver.url)
    call("http://service.test", "read", opened())
    assert receiver.received[0].path == "http://service.test/agent/questions/q_1"
    monkeypatch.setenv("http_proxy", "me:hunter2@127.0.0.1:1")
    with pytest.raises(SetupError, match=r"^HTTP_PROXY: must be an http:// or https:// URL$"):
        client.Service("http://service.test", 20, simulated=False)
