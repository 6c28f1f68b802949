"""The `/v1` routes of a running relay."""

import http.client
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import AGENT_ID, Relay, eventually


def newest(relay):
    return [ask["id"] for ask in relay.http.get("/v1/asks?limit=1").json()["asks"]]


def refusal(reply):
    return reply.status_code, reply.json()["error"].get("details", {}).get("field")


def test_an_ask_reads_back_with_its_defaults(relay):
    given = {"prompt": "Which?", "options": ["A", "B"], "stop": " Decisive", "fallback": None}
    reply = relay.http.post("/v1/asks", json=given | {"min_responses": 9})
    expected = {
        "type": "multiple_choice",
        "audience": ["general"],
        "timeout_seconds": 3600,
        "stop": "decisive",
        "threshold": 0.666,
        "quorum": 5,
        "min_strength": "weak",
        "status": "queued",
        "responses": [],
        "latest": None,
    }
    assert reply.status_code == 202
    assert {name: reply.json()[name] for name in expected} == expected
    assert AGENT_ID not in json.dumps(relay.opened(reply.json()["id"]))


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"prompt": None}, "prompt"),
        ({"prompt": " \n"}, "prompt"),
        ({"prompt": "\u200b"}, "prompt"),
        ({"prompt": 7}, "prompt"),
        ({"prompt": "x" * 2001}, "prompt"),
        ({"prompt": "a\x00"}, "prompt"),
        ({"prompt": "a\ud800"}, "prompt"),
        ({"options": ["A"]}, "options"),
        ({"options": ["A", "A "]}, "options"),
        ({"options": ["A", " "]}, "options[1]"),
        ({"options": ["A", "B"], "type": "text"}, "type"),
        ({"type": "multiple_choice"}, "type"),
        ({"options": ["A", "B"], "fallback": "C"}, "fallback"),
        ({"audience": ["beekeepers"]}, "audience[0]"),
        ({"min_responses": True}, "min_responses"),
        ({"min_responses": "5"}, "min_responses"),
        ({"min_responses": 51}, "min_responses"),
        ({"timeout_seconds": 59}, "timeout_seconds"),
        ({"decide_within_seconds": 0}, "decide_within_seconds"),
        ({"threshold": 0.5}, "threshold"),
        ({"threshold": True}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
        ({"quorum": 6}, "quorum"),
        ({"callback_url": "ftp://svc.example"}, "callback_url"),
        ({"callback_url": "http://svc.example:99999"}, "callback_url"),
        ({"metadata": []}, "metadata"),
        ({"metadata": {"n": float("inf")}}, "metadata"),
        ({"metadata": {"n": ["\x00"]}}, "metadata"),
        ({"metadata": {"n": "x" * 16384}}, "metadata"),
        ({"metadata": {"n": json.loads("[" * 40 + "]" * 40)}}, "metadata"),
        ({"agent_id": "mine"}, "agent_id"),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_stored(relay, given, field):
    before = newest(relay)
    reply = relay.http.post("/v1/asks", content=json.dumps({"prompt": "Name?"} | given))
    assert refusal(reply) == (422, field)
    assert newest(relay) == before


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xff", b"[" * 100_000], ids=range(5))
def test_a_body_that_is_not_a_json_object(relay, body):
    assert refusal(relay.http.post("/v1/asks", content=body)) == (422, "body")


@pytest.mark.parametrize(
    "url",
    [
        "asks?status=done",
        "asks?limit=1001",
        "asks?cursor=x",
        "asks/a?wait=61",
        "asks/a?wait=nan",
        "events?cursor=-1",
    ],
)
def test_a_bad_parameter_is_named(relay, url):
    assert refusal(relay.http.get(f"/v1/{url}")) == (422, url.split("?")[1].split("=")[0])


@pytest.mark.parametrize(
    ("header", "start"),
    [
        (("Content-Length", 10**9), b""),
        (("Transfer-Encoding", "chunked"), b"fffffff\r\n" + b" " * 300_000),
    ],
    ids=["declared", "chunked"],
)
def test_a_large_body_is_refused_before_it_has_all_come(relay, header, start):
    connection = http.client.HTTPConnection("127.0.0.1", relay.port, timeout=30)
    connection.putrequest("POST", "/v1/asks")
    connection.putheader(*header)
    connection.endheaders(start)
    reply = connection.getresponse()
    error = json.load(reply)["error"]
    assert (reply.status, error["code"], error["details"]) == (413, "TOO_LARGE", {"limit": 262144})
    connection.close()


def test_a_wrong_key_is_refused_before_the_body_is_read(relay):
    connection = http.client.HTTPConnection("127.0.0.1", relay.port, timeout=30)
    headers = {"Authorization": "Bearer wrong", "Content-Length": "1000000"}
    connection.request("POST", "/v1/asks/batch", headers=headers)
    assert connection.getresponse().status == 401
    connection.close()


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_a_body_is_json_whatever_its_content_type(relay, headers):
    reply = relay.http.post("/v1/asks", content=b'{"prompt": "Name?"}', headers=headers)
    assert reply.status_code == 202


def test_a_repeated_key_gives_the_first_ask_unless_the_fields_differ(any_relay):
    key = str(uuid.uuid4())

    def post(**given):
        body = {"prompt": key} | given
        return any_relay.http.post("/v1/asks", json=body, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: post(), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [202]
    assert len({reply.json()["id"] for reply in replies}) == 1
    assert post(min_responses=5, idempotency_key=key).status_code == 200
    assert refusal(post(min_responses=4)) == (409, "idempotency_key")
    assert refusal(post(idempotency_key="another")) == (422, "idempotency_key")


def test_a_batch_is_all_or_none(relay):
    def post(*asks):
        return relay.http.post("/v1/asks/batch", json={"asks": asks})

    good, before = {"prompt": "Name?", "idempotency_key": "batch"}, newest(relay)
    assert refusal(post(good, {"prompt": ""})) == (422, "asks[1].prompt")
    assert refusal(post(good, good | {"prompt": "Age?"})) == (409, "asks[1].idempotency_key")
    assert refusal(post(*[good] * 1001)) == (422, "asks")
    assert newest(relay) == before
    first, second, third = post(good, {"prompt": "Age?"}, good).json()["asks"]
    assert refusal(post(good | {"prompt": "Age?"})) == (409, "asks[0].idempotency_key")
    assert first["id"] == third["id"] != second["id"]


def test_lists_page_newest_first_and_filter(any_relay):
    word = f'100%_"{uuid.uuid4().hex}'
    ids = [any_relay.ask(prompt=f"A {word}")["id"] for _ in range(5)]
    any_relay.cancel(ids[1])

    def page(**query):
        found = any_relay.http.get("/v1/asks", params={"search": word.upper(), **query}).json()
        return [ask["id"] for ask in found["asks"]], found["next_cursor"]

    first, cursor = page(limit=3)
    assert first == ids[:1:-1]
    assert page(limit=2, cursor=cursor) == (ids[1::-1], None)
    assert page(status="cancelled") == ([ids[1]], None)


def test_the_feed_always_has_a_cursor_to_resume_from(any_relay):
    def feed(cursor):
        page = any_relay.http.get("/v1/events", params={"cursor": cursor}).json()
        return [event["data"]["id"] for event in page["events"]], page["next_cursor"]

    _, cursor = feed("now")
    assert feed(cursor) == ([], cursor)
    ids = [any_relay.cancel(any_relay.ask()["id"])["id"] for _ in range(3)]
    found, cursor = feed(cursor)
    assert (found, feed(cursor)) == (ids, ([], cursor))


def test_more_waiters_than_threads_or_connections_are_all_woken(any_relay, service):
    ask = any_relay.ask()
    assert any_relay.get(ask["id"], wait=0.2)["latest"] is None
    waiters = [
        http.client.HTTPConnection("127.0.0.1", any_relay.port, timeout=50) for _ in range(150)
    ]
    for waiter in waiters:
        waiter.request("GET", f"/v1/asks/{ask['id']}?wait=60")
    assert any_relay.get(ask["id"])["latest"] is None
    service.answer(ask["prompt"], "yes", "yes", "yes")
    assert {json.load(waiter.getresponse())["status"] for waiter in waiters} == {"consensus"}
    for waiter in waiters:
        waiter.close()


def test_stated_limits_on_waiters_and_backlog_and_waiters_at_shutdown(start, service):
    limits = {"ASKRELAY_MAX_WAITING": 1, "ASKRELAY_MAX_QUEUED": 2, "ASKRELAY_MAX_OPEN": 1}
    relay = start(Relay(service, **limits))
    ask = relay.opened(relay.ask()["id"])
    relay.ask(), relay.ask()
    full = relay.http.post("/v1/asks", json={"prompt": "One too many?"})
    assert (full.status_code, full.headers["Retry-After"]) == (429, "5")

    with ThreadPoolExecutor(2) as pool:
        waits = [pool.submit(relay.http.get, f"/v1/asks/{ask['id']}?wait=60") for _ in range(2)]
        eventually(lambda: any(wait.done() for wait in waits))
        relay.stop()
    assert sorted(wait.result().status_code for wait in waits) == [200, 429]


def test_a_flood_of_unknown_fields_gets_a_short_answer(relay):
    flood = {"prompt": "Name?"} | dict.fromkeys(map(str, range(100_000)), 1)
    reply = relay.http.post("/v1/asks/batch", json={"asks": [flood]})
    assert refusal(reply) == (422, "asks[0].0")
    assert len(reply.json()["error"]["details"]["problems"]) < 50
