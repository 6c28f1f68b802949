"""The console and the metrics of a relay with keys, on Postgres, from two web processes."""

import time
from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import select

from tests.harness import AGENT_ID, Receiver, Reply, eventually, free_port
from tests.operate.helpers import Visitor, bearer, database_of, scrape
from worker.callers import keys as callers
from worker.callers import sessions
from worker.db import tables

BOBS_AGENT = "agent-of-bob"


@pytest.fixture(scope="module")
def relay(split_relay):
    return split_relay


@pytest.fixture(scope="module")
def db(relay):
    with database_of(relay) as opened:
        yield opened


def new_key(db, name, agent_id=None, admin=False):
    return callers.create(db, name, agent_id=agent_id, admin=admin).key


@pytest.fixture(scope="module")
def keys(db):
    return SimpleNamespace(
        ann=new_key(db, "ann"),
        bob=new_key(db, "bob", BOBS_AGENT),
        root=new_key(db, "root", admin=True),
    )


@pytest.fixture(scope="module")
def bobs(relay, service, keys):
    """An ask of Bob's that has settled and whose webhook has failed, and that webhook's event."""

    def failed_event():
        found = relay.http.get(f"/v1/asks/{ask['id']}/events", headers=as_bob).json()["events"]
        return found and found[0]["delivery"]["status"] == "failed" and found[0]

    as_bob = bearer(keys.bob)
    service.answer("Private to Bob", "Yes")
    with Receiver() as receiver:
        receiver.reply(Reply(410))
        fields = {"prompt": "Private to Bob", "min_responses": 1, "callback_url": receiver.url}
        ask = relay.http.post("/v1/asks", json=fields, headers=as_bob).json()
        return SimpleNamespace(ask=ask["id"], event=eventually(failed_event)["id"])


@pytest.fixture
def visitor(relay, keys):
    with Visitor(relay.url) as client:
        yield client


def test_a_session_works_in_every_web_process_until_its_key_is_rotated(relay, db, visitor):
    port = free_port()
    other = relay.process("web", "--port", port)
    other.start()
    url = f"http://127.0.0.1:{port}"
    visitor.sign_in(new_key(db, "rotated"))
    other.wait_until(lambda: visitor.get(f"{url}/readyz"), ignoring=httpx.TransportError)
    assert visitor.submit(f"{url}/asks", prompt="From the other one").status_code == 303
    assert "From the other one" in visitor.get("/").text
    callers.rotate(db, "rotated", overlap=0, keep_key=False)
    assert [visitor.get(each).status_code for each in (relay.url, url)] == [401, 401]
    other.kill()


def status_with(visitor, session):
    return visitor.get("/", headers={"Cookie": f"askrelay_live_session={session}"}).status_code


def test_signing_out_ends_a_copy_of_the_cookie_and_no_other_session(db, keys, visitor):
    other = sessions.begin(db, keys.ann, time.time())
    copy = visitor.sign_in(keys.ann).cookies["askrelay_live_session"]
    assert status_with(visitor, copy) == 200
    visitor.submit("/sign-out")
    assert [status_with(visitor, each) for each in (copy, other)] == [401, 200]


def test_nothing_in_a_backup_is_a_session(db, keys, visitor):
    token = visitor.sign_in(keys.ann).cookies["askrelay_live_session"]
    with db.read() as connection:
        rows = [
            *connection.execute(select(tables.console_sessions)),
            *connection.execute(select(tables.callers.c.key_hash)),
        ]
    stored = {str(value) for row in rows for value in row}
    assert token not in str(stored)
    assert {status_with(visitor, value) for value in stored} == {401}


def test_a_session_ends_with_its_time(db, keys, visitor):
    began = [time.time() - sessions.SESSION_SECONDS + left for left in (600, -1)]
    assert [status_with(visitor, sessions.begin(db, keys.ann, at)) for at in began] == [200, 401]


@pytest.mark.parametrize("elsewhere", ["//site.test", "/\\site.test", "https://site.test", "/\t/x"])
def test_signing_in_leads_only_to_our_own_pages(keys, visitor, elsewhere):
    assert visitor.submit("/sign-in", key=keys.ann, next=elsewhere).headers["location"] == "/"


def test_behind_tls_the_session_cookie_is_secure(keys, visitor):
    proxied = {"Origin": "https://relay.test", "Sec-Fetch-Site": "same-origin"}
    assert "Secure" in visitor.submit("/sign-in", proxied, key=keys.ann).headers["set-cookie"]


def test_every_form_needs_its_token_and_our_own_origin(keys, bobs, visitor):
    visitor.sign_in(keys.bob)
    for action in (
        "/asks",
        f"/asks/{bobs.ask}/cancel",
        f"/asks/{bobs.ask}/delete",
        f"/asks/{bobs.ask}/resolve",
        "/recall",
        f"/events/{bobs.event}/redeliver",
        "/events/redeliver",
        "/sign-in",
        "/sign-out",
    ):
        replies = [
            visitor.post(action, data={"prompt": "Forged?"}),
            visitor.submit(action, csrf="0" * 32),
            visitor.submit(action, {"Origin": "http://127.0.0.1:1"}),
            visitor.submit(action, {"Sec-Fetch-Site": "same-site"}),
        ]
        assert [reply.status_code for reply in replies] == [403] * 4, action


def test_a_session_opens_the_console_and_nothing_else(keys, visitor):
    visitor.sign_in(keys.root)
    assert {visitor.get(path).status_code for path in ("/v1/asks", "/metrics")} == {401}


def test_a_caller_sees_and_touches_only_its_own(relay, keys, bobs, visitor):
    home = visitor.sign_in(keys.ann).get("/").text
    assert 'id="agent-1"' in home
    assert not [
        seen for seen in ("Private to Bob", 'id="agent-2"', bobs.ask, "for good") if seen in home
    ]
    assert bobs.ask not in visitor.get("/?search=Bob").text
    assert visitor.get(f"/asks/{bobs.ask}").status_code == 404
    assert visitor.submit(f"/asks/{bobs.ask}/cancel").status_code == 404
    visitor.submit(f"/asks/{bobs.ask}/delete")
    assert relay.http.get(f"/v1/asks/{bobs.ask}", headers=bearer(keys.bob)).status_code == 200
    assert bobs.ask not in visitor.submit("/recall", prompt="Private to Bob").text
    assert visitor.submit(f"/events/{bobs.event}/redeliver").status_code == 404
    assert visitor.submit("/events/redeliver").status_code == 303
    assert scrape(relay, **bearer(keys.bob))["deliveries failed"] == 1


def test_an_admin_sees_everything_but_agent_ids(relay, keys, bobs, visitor):
    home = visitor.sign_in(keys.root).get("/").text
    assert all(seen in home for seen in ("Private to Bob", "number 1", "number 2", "for good"))
    metrics = relay.http.get("/metrics", headers=bearer(keys.root)).text
    everything = home + metrics + visitor.get(f"/asks/{bobs.ask}").text
    assert AGENT_ID not in everything and BOBS_AGENT not in everything


def test_metrics_cover_what_the_key_may_see(relay, keys, bobs):
    ann, bob, root = (scrape(relay, **bearer(key)) for key in (keys.ann, keys.bob, keys.root))
    for name in ("asks completed", "deliveries failed"):
        assert (ann[name], bob[name], root[name]) == (0, 1, 1)
    assert ["allowance_used 1 open" in each for each in (ann, bob, root)] == [True, False, True]
    assert ["allowance_used 2 open" in each for each in (ann, bob, root)] == [False, True, True]


def test_an_asks_page_shows_a_refusal_or_a_revision(service, keys, visitor):
    def page_of(prompt, **fields):
        path = visitor.submit("/asks", prompt=prompt, **fields).headers["location"]
        return lambda: visitor.get(path).raise_for_status().text

    visitor.sign_in(keys.ann)
    service.on_post("Refused", Reply.error(400, "VALIDATION_ERROR", "Too <short>"))
    refused = page_of("Refused")
    eventually(lambda: "VALIDATION_ERROR: the service answered 400: Too &lt;short&gt;" in refused())

    service.answer("Revised", 0, 0, 0, 0, 0)
    revised = page_of("Revised", options="A\nB", fallback="A", min_responses="9")
    eventually(lambda: "Ended: enough people agreed" in revised())
    service.override("Revised", status="CLOSED", responses=[{"selected_option": 1}] * 9)
    eventually(lambda: "Verdict, changed by late votes" in revised())
    assert "overruled your fallback" in revised()
    assert "late vote" in visitor.get("/").text
