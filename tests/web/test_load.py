"""Too much at once, and clients that stall: a clear refusal, and no harm to another caller."""

import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse

import pytest
from sqlalchemy import event

from tests.harness import eventually

MIB = 1024 * 1024


@pytest.fixture
def send(start):
    """Open a connection, and send a request's head with no body."""

    def send(api, line, headers=None, end="\r\n"):
        sock = start(socket.create_connection((api.base_url.host, api.base_url.port), timeout=60))
        fields = {"Host": "127.0.0.1", **(headers or {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        sock.sendall(f"{line} HTTP/1.1\r\n{head}{end}".encode())
        return sock

    return send


def error_from(sock):
    with HTTPResponse(sock) as reply:
        reply.begin()
        return reply.status, json.load(reply)["error"]["code"]


def answered(socks):
    return select.select(socks, [], [], 0)[0]


def prompts(api, key=None):
    return [ask["prompt"] for ask in api.get("/v1/asks", headers=key).json()["asks"]]


def batch(api, key, prompt="Which?"):
    return api.post("/v1/asks/batch", json={"asks": [{"prompt": prompt}]}, headers=key)


@pytest.mark.parametrize("rest", [b"X-Unfinis", b'Content-Length: 100\r\n\r\n{"prompt"'])
def test_a_request_that_stalls_is_told_so_and_closed(api, send, monkeypatch, rest):
    sock = send(api, "GET /nowhere")
    assert error_from(sock) == (404, "NOT_FOUND")
    monkeypatch.setattr("worker.ops.connections.STALL_SECONDS", 0.2)
    sock.sendall(b"POST /v1/asks HTTP/1.1\r\nHost: 127.0.0.1\r\n" + rest)
    assert error_from(sock) == (408, "REQUEST_TIMEOUT")
    assert sock.recv(1) == b""


def test_a_long_wait_is_not_a_stall(api, monkeypatch):
    ask_id = api.ask()
    monkeypatch.setattr("worker.ops.connections.STALL_SECONDS", 0.1)
    assert api.get(f"/v1/asks/{ask_id}?wait=0.5").json()["status"] == "queued"


def test_headers_cannot_go_on_for_ever(api, send):
    sock = send(api, "GET /healthz", {"X-Long": "x" * 65_500}, end="X-More: x")
    assert error_from(sock) == (431, "REQUEST_HEADER_FIELDS_TOO_LARGE")


def test_one_callers_uploads_leave_room_for_anothers(api, send):
    greedy, other = api.key("greedy"), api.key("other")
    stalled = [
        send(api, "POST /v1/asks/batch", greedy | {"Content-Length": 16 * MIB}) for _ in range(8)
    ]
    eventually(lambda: len(answered(stalled)) == 5)
    assert {error_from(sock) for sock in answered(stalled)} == {(429, "TOO_MANY")}
    assert batch(api, other).status_code == 202
    for sock in stalled:
        sock.close()
    eventually(lambda: batch(api, greedy).status_code == 202)


def test_waiters_leave_room_for_another_caller_and_free_it_by_hanging_up(serve, send):
    api = serve(ASKRELAY_MAX_WAITING=4)
    greedy, other = api.key("greedy"), api.key("other")
    mine, theirs = (f"/v1/asks/{api.ask(key)}?wait=" for key in (greedy, other))
    waiting = [send(api, f"GET {mine}60", greedy) for _ in range(8)]
    eventually(lambda: len(answered(waiting)) == 5)
    assert {error_from(sock) for sock in answered(waiting)} == {(429, "TOO_MANY")}
    assert api.get(f"{theirs}0.01", headers=other).status_code == 200
    for sock in waiting:
        sock.close()
    eventually(lambda: api.get(f"{mine}0.01", headers=greedy).status_code == 200)


@pytest.fixture
def held(api, monkeypatch):
    """The event that asks with the prompt "Held" wait for, on their way to the store."""
    release, enqueue = threading.Event(), api.context.relay.enqueue

    def once_released(caller, given):
        if given.asks[0].prompt == "Held":
            release.wait(60)
        return enqueue(caller, given)

    monkeypatch.setattr(api.context.relay, "enqueue", once_released)
    monkeypatch.setattr("worker.web.shares.TURN_SECONDS", 0.1)
    yield release
    release.set()


@pytest.mark.parametrize(
    ("path", "body", "at_once"),
    [("/v1/asks/batch", {"asks": [{"prompt": "Held"}]}, 1), ("/v1/asks", {"prompt": "Held"}, 4)],
)
def test_overload_is_a_429_that_stores_nothing_and_spares_others(api, held, path, body, at_once):
    greedy, other = api.key("greedy"), api.key("other")
    with ThreadPoolExecutor(12) as pool:
        sent = [pool.submit(api.post, path, json=body, headers=greedy) for _ in range(12)]
        eventually(lambda: sum(each.done() for each in sent) == 12 - at_once)
        assert api.ask(other)
        assert batch(api, other).status_code == 202
        held.set()
    statuses = sorted(each.result().status_code for each in sent)
    assert statuses == [202] * at_once + [429] * (12 - at_once)
    assert prompts(api, greedy) == ["Held"] * at_once


def test_a_slow_request_is_no_outage(api, monkeypatch):
    monkeypatch.setattr("worker.web.context.THREAD_WAIT_SECONDS", 0.5)
    event.listen(api.db.engine, "commit", lambda _: threading.Event().wait(1))
    assert api.post("/v1/asks", json={"prompt": "Slow?"}).status_code == 202
    assert prompts(api) == ["Slow?"]


def test_a_batch_of_tiny_values_is_refused_but_text_that_looks_like_them_is_not(api, monkeypatch):
    monkeypatch.setattr("worker.web.bodies.MAX_VALUES", 100)
    dense = {"asks": [{"prompt": "Which?", "metadata": {"rows": [[]] * 100}}]}
    refused = api.post("/v1/asks/batch", json=dense)
    assert (refused.status_code, "smaller batches" in refused.text) == (413, True)
    assert batch(api, None, prompt=json.dumps(dense) + '\\"' * 100).status_code == 202
