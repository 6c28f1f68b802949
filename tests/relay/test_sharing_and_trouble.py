"""Sharing, masking and failing calls, as callers and the service see them."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.durability.helpers import AGREED, fields, new_prompt
from tests.harness import Reply, eventually
from tests.harness.ports import free_port

CARD = "4111 1111 1111 1111"
BARE_403 = Reply(403, {"message": "Forbidden"})


@pytest.fixture(scope="module")
def relay(split_relay):
    return split_relay


def test_fifty_equal_asks_through_two_web_processes(relay, service, receiver):
    port = free_port()
    second = relay.process("web", "--port", str(port))
    second.start()
    given = fields(service, callback_url=receiver.url, reuse_within_seconds=600)
    with httpx.Client(trust_env=False, timeout=60) as http, ThreadPoolExecutor(6) as pool:
        urls = [relay.url, f"http://127.0.0.1:{port}"]
        second.wait_until(lambda: http.get(f"{urls[1]}/readyz"), ignoring=httpx.TransportError)
        replies = list(pool.map(lambda url: http.post(f"{url}/v1/asks", json=given), urls * 25))
    second.kill()
    ids = {reply.json()["id"] for reply in replies if reply.status_code == 202}
    eventually(lambda: len(service.reads(given["prompt"])) >= 3)
    service.answer(given["prompt"], *AGREED)
    eventually(lambda: len(receiver.received) >= 50, 60)

    assert {event["data"]["id"] for event in receiver.events()} == ids and len(ids) == 50
    assert len(service.posts(given["prompt"])) == 1
    times = [read.time for read in service.reads(given["prompt"])]
    # One ask is read at most every 0.2 s. A slow machine can bring one pair closer than that.
    assert len(times) <= 2 + (times[-1] - times[0]) / 0.2


def test_secrets_do_not_reach_the_service(relay, service):
    prompt = f"{new_prompt()} Card {CARD} was declined."
    masked, plain = relay.ask(prompt=prompt), relay.ask(prompt=prompt, mask=False)
    posted = [service.questions[relay.opened(ask["id"])["question_id"]] for ask in (masked, plain)]
    assert [each.prompt for each in posted] == [prompt.replace(CARD, "[removed]"), prompt]
    assert [warning["code"] for warning in masked["warnings"]] == ["MASKED"]
    assert (masked["prompt"], plain["warnings"]) == (prompt, [])


def test_an_ask_that_could_not_be_read_says_so_and_is_revised_later(relay, service, receiver):
    given = fields(service, *AGREED, get=[Reply(500)], callback_url=receiver.url)
    ask = relay.ask(**given, decide_within_seconds=8)
    relay.until(ask["id"], lambda ask: ask["read_error"] and not ask["last_read_at"])
    assert receiver.event(ask["id"], "ask.expired")["data"]["read_error"]["code"]
    service.on_get(given["prompt"])
    revised = receiver.event(ask["id"], "ask.revised")["data"]
    assert revised["read_error"] is None and revised["last_read_at"]


def test_a_503s_retry_after_holds_for_reads(relay, service):
    given = fields(service, *AGREED, get=[Reply(503, headers={"Retry-After": "2"}), None])
    relay.settled(relay.ask(**given)["id"])
    first, second = service.reads(given["prompt"])
    assert second.time - first.time >= 2


def test_an_ask_that_a_gateway_bars_fails_once_others_get_through(relay, service):
    barred = relay.ask(**fields(service, post=[BARE_403]))
    eventually(lambda: len(service.posts(barred["prompt"])) >= 2)
    relay.settled(relay.ask(**fields(service, *AGREED))["id"])
    assert relay.settled(barred["id"], timeout=90)["error"]["code"] == "FORBIDDEN"


def test_a_pause_does_not_show_one_asks_prompt_on_another(relay, service):
    """Last, since the pause outlasts the module."""
    quoting = Reply(429, {"message": "Too many like 'the secret plan'."}, {"Retry-After": "3600"})
    first = relay.ask(**fields(service, post=[quoting]))
    relay.until(first["id"], lambda ask: (ask["waiting_for"] or {}).get("code") == "PAUSED")
    wait = relay.get(relay.ask()["id"])["waiting_for"]
    assert wait["code"] == "PAUSED" and "429" in wait["message"] and "plan" not in wait["message"]
