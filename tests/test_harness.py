"""Other tests pass vacuously if a fault does not happen, so the faults are tested too."""

import ssl
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from redis import Redis as RedisClient
from redis.exceptions import TimeoutError as RedisTimeout

from tests.harness import (
    After,
    Drip,
    Drop,
    Endless,
    Hold,
    Postgres,
    Receiver,
    Redis,
    Reply,
    eventually,
)


@pytest.fixture(scope="module")
def http(service):
    with httpx.Client(base_url=service.url, timeout=30, trust_env=False) as client:
        yield client


def post(http, prompt):
    return http.post("/agent/questions", json={"prompt": prompt, "type": "text"})


def test_answers_are_scripted_before_or_after_the_question(service, http):
    service.answer("scripted", "early")
    created = post(http, "scripted").json()
    service.answer(created["question_id"], 1, {"answer": "x", "confidence": 2})
    service.answer("scripted", "far off", after=3600)
    assert http.get(created["poll_url"]).json()["responses"] == [
        {"answer": "early"},
        {"selected_option": 1},
        {"answer": "x", "confidence": 2},
    ]
    service.forget("scripted")
    assert http.get(created["poll_url"]).status_code == 404
    assert len(service.reads("scripted")) == 2


def test_faults_play_in_order_and_only_some_make_a_question(service, http):
    service.on_post("faulty", 503, After(Reply(500)), Drop(), Drip(0))
    assert [post(http, "faulty").status_code for _ in range(2)] == [503, 500]
    with pytest.raises(httpx.RemoteProtocolError):
        post(http, "faulty")
    assert post(http, "faulty").status_code == 201
    assert (len(service.posts("faulty")), len(service.asked("faulty"))) == (4, 2)


def test_a_held_call_does_nothing_until_released(service, http):
    service.on_post("held", hold := Hold())
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(post, http, "held")
        eventually(lambda: hold.held)
        asked_while_held = service.asked("held")
        hold.release()
        assert (asked_while_held, reply.result().status_code) == ([], 201)


def test_a_stopped_peer_cuts_its_connections_and_comes_back(service, http):
    post(http, "before")
    service.stop()
    with pytest.raises(httpx.TransportError):
        post(http, "during")
    service.start()
    assert post(http, "after").status_code == 201


def test_a_receiver_speaks_tls_and_can_reply_without_end():
    with Receiver(tls=True) as receiver:
        receiver.reply(Endless())
        trust = ssl.create_default_context(cafile=receiver.ca_file)
        with httpx.stream("POST", receiver.url, content=b"hi", verify=trust, trust_env=False) as r:
            assert len(next(r.iter_bytes(1_000_000))) == 1_000_000
        assert [request.body for request in receiver.received] == [b"hi"]


def test_redis_freezes_and_restarts_empty(redis):
    redis.client().set("key", 1)
    redis.freeze()
    with pytest.raises(RedisTimeout):
        RedisClient.from_url(redis.url, socket_timeout=0.1).ping()
    redis.restart()
    assert redis.client().keys() == []


def test_redis_speaks_tls():
    with Redis(tls=True, password="hunter2") as redis:
        assert redis.url.startswith("rediss://")
        assert redis.client().ping()


def test_postgres_keeps_its_data_through_a_crash():
    with Postgres() as postgres:
        url = postgres.new_database()
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7 AS n")
        postgres.freeze()
        postgres.kill()
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(url)
        postgres.start()
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT n FROM kept").fetchall() == [(7,)]
