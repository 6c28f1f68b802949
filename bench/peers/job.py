"""What every peer shares: the asks, the HTTP calls and the tally."""

import json
import os
import ssl
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

INTERVAL = 1
OPTIONS = ["Apologise", "Just state it"]
AT_ONCE = 100
"""Calls in flight in one worker process: enough that 200 ms of latency is not what limits it."""

Enqueue = Callable[[list[dict]], object]


def asks(count: int, callback_url: str | None = None) -> list[dict]:
    prompt = "A card was declined at checkout. Which message is better?"
    return [
        {"prompt": f"{prompt} ({uuid.uuid4()})", "options": OPTIONS, "callback_url": callback_url}
        for _ in range(count)
    ]


def submit(ask: dict) -> httpx.Request:
    body = {"prompt": ask["prompt"], "type": "multiple_choice", "options": ask["options"]}
    return _to_service("POST", "/agent/questions", json=body)


def read(question_id: str) -> httpx.Request:
    return _to_service("GET", f"/agent/questions/{question_id}")


def result(ask: dict, question: dict) -> dict | None:
    if question["status"] != "CLOSED":
        return None
    tally = Counter(ask["options"][each["selected_option"]] for each in question["responses"])
    return {"answer": tally.most_common(1)[0][0], "tally": dict(tally)}


def deliver(ask: dict, result: dict) -> httpx.Request:
    event_id, now = str(uuid.uuid4()), datetime.now(UTC)
    body = json.dumps({"id": event_id, "data": {**ask, "latest": result}})
    headers = {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(os.environ["WEBHOOK_SECRET"]).sign(event_id, now, body),
    }
    return httpx.Request("POST", ask["callback_url"], headers=headers, content=body)


def call(request: httpx.Request) -> dict:
    with _borrowed(_idle, httpx.Client) as client:
        return client.send(request).raise_for_status().json()


async def call_async(request: httpx.Request) -> dict:
    with _borrowed(_idle_async, httpx.AsyncClient) as client:
        return (await client.send(request)).raise_for_status().json()


def _to_service(method: str, path: str, **content: object) -> httpx.Request:
    url = os.environ["SERVICE_URL"] + path
    return httpx.Request(method, url, headers={"X-Agent-ID": "bench"}, **content)


_idle: list[httpx.Client] = []
_idle_async: list[httpx.AsyncClient] = []
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@contextmanager
def _borrowed(idle: list, make: Callable) -> Iterator:
    # One shared client would be unfair: its pool's bookkeeping is quadratic in its connections.
    try:
        client = idle.pop()
    except IndexError:
        client = make(verify=_TLS, trust_env=False, timeout=30)
    yield client
    idle.append(client)
