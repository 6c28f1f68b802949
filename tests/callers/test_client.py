"""The Python client against a running relay."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest

import askrelay
from askrelay import AsyncClient, Client, verify_webhook
from askrelay.operations import Operations
from tests.harness import SECRET, Hold, Reply, eventually

AB = ["A", "B"]


class Watched(httpx.HTTPTransport):
    """Records the requests that it really sends, and loses the replies to the first `lose`."""

    def __init__(self, lose=0):
        super().__init__()
        self.lose, self.sent, self.refused = lose, [], 0

    def handle_request(self, request):
        self.sent.append(request)
        try:
            response = super().handle_request(request)
        except httpx.ConnectError:
            self.refused += 1
            raise
        if len(self.sent) <= self.lose:
            response.close()
            raise httpx.ReadError("lost")
        return response


@pytest.mark.parametrize("on_error", ["raise", "fallback"])
def test_decide_returns_the_crowds_answer(client, service, prompt, on_error):
    service.answer(prompt, 1, 1, 1)
    result = client.decide(prompt, ("A", "B"), within=60, fallback="A", on_error=on_error)
    assert (result.answer, result.source, result.overruled) == ("B", "crowd", True)


@pytest.mark.parametrize("on_error", ["raise", "fallback"])
def test_every_way_to_wait_gives_the_owners_correction(client, service, prompt, on_error):
    asked = {"within": 60, "fallback": "A", "idempotency_key": prompt, "on_error": on_error}
    service.answer(prompt, 1, 1, 1)
    assert client.decide(prompt, AB, **asked).answer == "B"
    stale = next(client.list(search=prompt))
    client.correct(stale, "A", note="No refunds.")
    now = client.decide(prompt, AB, **asked)
    assert (now.answer, now.source, now.note, now.revision) == ("A", "owner", "No refunds.", 1)
    assert client.wait(stale).latest.by == next(client.as_settled([stale])).latest.by == "owner"


def test_decide_gives_what_late_votes_made_of_it(client, relay, service, prompt):
    asked = {"within": 2, "fallback": "A", "idempotency_key": prompt}
    assert client.decide(prompt, AB, **asked).source == "fallback"
    service.answer(prompt, 1, 1, 1)
    eventually(lambda: client.decide(prompt, AB, **asked).answer == "B")


def test_decide_returns_the_fallback_when_nobody_answers(client, prompt):
    result = client.decide(prompt, AB, within=1, fallback="A")
    assert (result.answer, result.source) == ("A", "fallback")


def test_decide_keeps_the_id_when_no_worker_keeps_the_deadline(relay, receiver, monkeypatch):
    monkeypatch.setattr("askrelay.operations.SETTLES_WITHIN", 0)
    queued = relay.ask()
    receiver.reply(Reply(202, queued), Hold(Reply(200, queued), seconds=0.5), forever=True)
    with pytest.raises(askrelay.NotSettled, match="worker") as late:
        Client(receiver.url, retry_for=0).decide(queued["prompt"], within=1)
    assert [ask.id for ask in late.value.asks] == [queued["id"]]


def test_a_wait_that_times_out_returns_the_ask_as_it_is(client, prompt):
    ask = client.ask(prompt)
    assert not client.wait(ask.id, timeout=0.2).settled
    assert client.cancel(ask).status == client.wait(ask).status == "cancelled"


def test_a_long_wait_is_made_in_slices_of_25_seconds(relay, service, prompt):
    service.answer(prompt, 0, 0, 0)
    wire = Watched()
    client = Client(relay.url, transport=wire)
    client.wait(client.ask(prompt, AB), timeout=3600)
    assert wire.sent[1].url.params["wait"] == "25"


def test_a_retry_after_a_lost_reply_asks_once(relay, client, prompt):
    wire = Watched(lose=2)
    ask = Client(relay.url, transport=wire).ask(prompt)
    assert len(wire.sent) == 3
    assert [found.id for found in client.list(search=prompt)] == [ask.id]


def test_as_settled_yields_in_the_order_of_settling(client, service, prompt):
    first, second, third, never = client.ask_many(
        {"prompt": f"{prompt} {n}", "options": AB} for n in range(4)
    )
    client.cancel(third)
    settling = client.as_settled([first, second.id, third, third])
    assert next(settling).id == third.id
    service.answer(second.prompt, 0, 0, 0)
    assert next(settling).id == second.id
    service.answer(first.prompt, 1, 1, 1)
    assert [ask.latest.answer for ask in settling] == ["B"]

    with pytest.raises(askrelay.NotSettled) as late:
        list(client.as_settled([first, never], timeout=0.1))
    assert [ask.id for ask in late.value.asks] == [never.id]


def test_as_settled_outlasts_an_outage_at_its_start_and_keeps_its_asks(relay, client, prompt):
    ask = client.cancel(client.ask(prompt))
    flaky = Client(relay.url, retry_for=0, transport=Watched(lose=1))
    assert [settled.id for settled in flaky.as_settled([ask])] == [ask.id]
    with pytest.raises(askrelay.NotFound) as missing:
        list(client.as_settled(["ask_none", ask]))
    assert missing.value.asks == [ask]


def test_the_feed_resumes_from_a_cursor(client, prompt):
    cursor = client.events("now").next_cursor
    ask = client.cancel(client.ask(prompt))
    page = client.events(cursor)
    assert [event.type for event in page.events if event.data.id == ask.id] == ["ask.cancelled"]
    assert ask.id not in [event.data.id for event in client.events(page.next_cursor).events]


def test_as_settled_gives_a_slow_caller_the_verdict_that_stands(client, prompt):
    first, second = client.ask(prompt, AB), client.ask(f"{prompt} too", AB)
    settling = client.as_settled([second, client.cancel(first)])
    assert next(settling).id == first.id
    client.correct(client.resolve(second, "A"), "B")
    assert next(settling).latest.answer == "B"


def test_follow_waits_for_each_event_and_resumes_without_a_gap(relay, client, prompt):
    def types(events):
        return [event.type for event in events if event.data.id == ask.id]

    wire, ask = Watched(), client.ask(prompt, AB)
    feed = (it for it in Client(relay.url, transport=wire).follow("now") if it.data.id == ask.id)
    with ThreadPoolExecutor() as pool:
        coming = pool.submit(next, feed)
        eventually(lambda: any("wait" in request.url.params for request in wire.sent))
        client.resolve(ask, "A")
        cursor = coming.result(30).cursor
    client.correct(ask, "B")
    client.correct(ask, "A")
    first, *_, last = client.follow(cursor, timeout=0)
    assert types(client.follow(first.cursor, timeout=0))[-1:] == ["ask.revised"]
    assert types(client.follow(last.cursor, timeout=0)) == []

    async def from_the_start():
        return [event async for event in AsyncClient(relay.url).follow(timeout=0)]

    assert types(asyncio.run(from_the_start())) == ["ask.completed", "ask.revised", "ask.revised"]


def test_a_runoff_takes_only_the_responses_that_are_named(client, service, prompt):
    service.answer(prompt, "Fern", "Junk", "Ivy")
    first = client.wait(client.ask(prompt, fallback="Moss", min_responses=3))
    assert sorted(client.runoff(first, only=("Ivy",)).options) == ["Ivy", "Moss"]


def test_an_ask_is_resolved_once_and_can_then_be_deleted(client, prompt):
    ask = client.ask(prompt, AB)
    with pytest.raises(askrelay.Conflict):
        client.delete(ask)
    assert client.resolve(ask, "b", note="Shorter").latest.note == "Shorter"
    with pytest.raises(askrelay.Conflict):
        client.resolve(ask, "b")
    client.delete(ask)
    with pytest.raises(askrelay.NotFound):
        client.get(ask)


def test_refusals_are_our_own_exceptions(client, prompt):
    with pytest.raises(askrelay.NotFound):
        client.get("ask_none?wait=1#/..")
    with pytest.raises(askrelay.InvalidRequest, match="status"):
        list(client.list("finished"))
    ask = client.cancel(client.ask(prompt, idempotency_key=prompt))
    assert client.ask(prompt, idempotency_key=prompt).id == ask.id
    with pytest.raises(askrelay.Conflict):
        client.ask("Something else?", idempotency_key=prompt)
    with pytest.raises(askrelay.Conflict) as refused:
        client.redeliver(client.events_of(ask)[0].id)
    assert refused.value.code == "NO_CALLBACK"


def test_a_real_webhook_verifies_and_can_be_sent_again(client, receiver, prompt):
    began = datetime.now(UTC)
    receiver.reply(410)
    ask = client.cancel(client.ask(prompt, callback_url=receiver.url))
    eventually(lambda: client.events_of(ask)[0].delivery.status == "failed")
    assert client.redeliver_failed(since=began) == 1
    eventually(lambda: len(receiver.received) == 2)
    first, second = (verify_webhook(r.body, r.headers, SECRET) for r in receiver.received)
    assert first == second
    assert (first.type, first.data.id) == ("ask.cancelled", ask.id)


def test_proxy_variables_do_not_capture_loopback(relay, receiver, monkeypatch, prompt):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, receiver.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("ASKRELAY_URL", f"http://localhost:{relay.port}/")
    ask = Client().ask(prompt)
    assert asyncio.run(AsyncClient(relay.url).cancel(ask)).status == "cancelled"
    assert receiver.received == []


def test_the_async_client_waits_for_several_at_once(relay, service, prompt):
    async def both():
        async with AsyncClient(relay.url) as client:
            slow = asyncio.create_task(client.decide(f"{prompt} slow", AB, within=60))
            quick = await client.decide(prompt, AB, within=60)
            service.answer(f"{prompt} slow", 1, 1, 1)
            return quick.answer, (await slow).answer

    service.answer(prompt, 0, 0, 0)
    assert asyncio.run(both()) == ("A", "B")


def test_the_blocking_client_works_inside_an_event_loop(client, prompt):
    async def as_in_a_notebook():
        return client.ask(prompt).id, next(client.list(search=prompt)).id

    made, found = asyncio.run(as_in_a_notebook())
    assert made == found


def test_the_blocking_client_has_every_operation():
    assert {name for name in vars(Operations) if name[0] != "_"} <= vars(Client).keys()


def test_ask_many_splits_by_count_and_by_bytes(relay, prompt, monkeypatch):
    monkeypatch.setattr("askrelay.outgoing.MAX_BATCH", 4)
    monkeypatch.setattr("askrelay.outgoing.BATCH_BYTES", 40_000)
    monkeypatch.setattr("askrelay.operations.PAGE", 3)
    wire = Watched()
    client = Client(relay.url, transport=wire)
    small = [{"prompt": f"{prompt} {n}"} for n in range(5)]
    large = [{"prompt": prompt, "metadata": {"pad": "é" * 8000}}] * 3
    asks = client.ask_many(small + large)
    assert [ask.prompt for ask in asks] == [ask["prompt"] for ask in small + large]
    assert max(len(request.content) for request in wire.sent) < 40_000
    assert sorted(ask.id for ask in client.list(search=prompt)) == sorted(ask.id for ask in asks)
    assert len(list(client.list(limit=4))) == 4

    clash = {"prompt": "Something else?", "idempotency_key": asks[0].idempotency_key}
    with pytest.raises(askrelay.Conflict) as refused:
        client.ask_many([*large, clash])
    assert [problem.field for problem in refused.value.problems] == ["asks[3].idempotency_key"]
    assert str(refused.value) == (
        "asks[3].idempotency_key: already used for an ask with a different prompt"
    )
    assert len(refused.value.asks) == 2


def test_waits_outlive_a_restart(relay, service, prompt):
    wire = Watched()
    client = Client(relay.url, retry_for=0, transport=wire)
    ask = client.ask(prompt, AB)
    relay.opened(ask.id)
    with ThreadPoolExecutor() as pool:
        waited = pool.submit(client.wait, ask, timeout=120)
        followed = pool.submit(list, client.as_settled([ask], timeout=120))
        eventually(lambda: any("wait" in request.url.params for request in wire.sent))
        eventually(lambda: sum(request.url.path == "/v1/events" for request in wire.sent) > 1)
        relay.kill()
        eventually(lambda: wire.refused > 2)
        service.answer(prompt, 1, 1, 1)
        relay.start()
        assert waited.result().latest.answer == followed.result()[0].latest.answer == "B"
    assert len(service.asked(prompt)) == 1
