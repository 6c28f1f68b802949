"""One client in several processes or event loops, and replies that are not its own."""

import asyncio
import subprocess
import sys

import httpx
import pytest

from askrelay import AskRelayError, AsyncClient, Client, LocalFallback
from tests.callers.asks import a_verdict, an_ask
from tests.harness import Reply

FORKING = """
import asyncio, multiprocessing, sys, httpx, askrelay

url, kind = sys.argv[1:]
client = {
    "plain": lambda: askrelay.Client(url, ""),
    "own transport": lambda: askrelay.Client(url, "", transport=httpx.HTTPTransport()),
    "async": lambda: askrelay.AsyncClient(url, ""),
}[kind]()

def decide(n):
    result = client.decide(f"Forked {kind} {n}?", fallback=str(n), within=1)
    return (asyncio.run(result) if kind == "async" else result).answer

decide(99)
with multiprocessing.get_context("fork").Pool(4) as pool:
    print(*pool.map(decide, range(12), chunksize=1), decide(12))
"""


@pytest.mark.parametrize("kind", ["plain", "own transport", "async"])
@pytest.mark.slow
def test_each_fork_gets_its_own_verdicts(relay, kind):
    command = [sys.executable, "-c", FORKING, relay.url, kind]
    answers = subprocess.check_output(command, text=True, timeout=60).split()
    assert answers == [str(n) for n in range(13)]


@pytest.mark.parametrize("transport", [None, httpx.AsyncHTTPTransport()])
def test_an_async_client_outlives_its_event_loop(relay, prompt, transport):
    client = AsyncClient(relay.url, "", retry_for=0, transport=transport)
    ask = asyncio.run(client.ask(prompt))
    assert asyncio.run(client.cancel(ask)).status == "cancelled"
    assert asyncio.run(client.get(ask)).prompt == prompt
    asyncio.run(client.close())


def test_every_loop_sends_the_key_and_keeps_one_connection(receiver):
    async def read_twice():
        await client.get("ask_1")
        await client.get("ask_1")

    receiver.reply(Reply(200, an_ask().model_dump(mode="json")), forever=True)
    client = AsyncClient(receiver.url, "key-1")
    asyncio.run(read_twice())
    asyncio.run(read_twice())
    assert [each.headers["Authorization"] for each in receiver.received] == ["Bearer key-1"] * 4
    assert receiver.connections == 2


@pytest.mark.parametrize("theirs", [{"idempotency_key": "theirs"}, {"prompt": "Why?"}])
def test_a_reply_about_another_ask_never_passes_for_ours(receiver, theirs):
    ask = an_ask(id="ask_2", status="completed", latest=a_verdict(answer="Theirs"), **theirs)
    data = ask.model_dump(mode="json")
    event = {"id": "evt_1", "type": "x", "timestamp": data["created_at"], "sequence": 1}
    events = [event | {"data": data, "delivery": None}]
    receiver.reply(Reply(200, data | {"asks": [data], "events": events}), forever=True)
    client = Client(receiver.url)
    for call in (
        lambda: client.ask("Which?"),
        lambda: client.ask_many([{"prompt": "Which?"}]),
        lambda: client.decide("Which?", within=30),
        lambda: client.get("ask_1"),
        lambda: client.wait(an_ask()),
        lambda: client.cancel("ask_1"),
        lambda: client.resolve("ask_1", "Yes"),
        lambda: client.events_of("ask_1"),
    ):
        with pytest.raises(AskRelayError, match="about another ask"):
            call()
    result = client.decide("Which?", within=30, fallback="Mine", on_error="fallback")
    assert isinstance(result, LocalFallback)
