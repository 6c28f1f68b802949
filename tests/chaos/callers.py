"""The relay's users: what they ask, what the crowd will say, and one who follows the feed."""

import random
import time
from dataclasses import dataclass

import httpx

from tests.harness import eventually

OPTIONS = ["Apologise", "Just state it", "Say nothing"]
CROWDS = {"agrees": 70, "is split": 10, "is silent": 8, "is late": 7, "is cancelled on": 5}


@dataclass
class Order:
    """`id` is the ask's, once the relay has accepted it."""

    prompt: str
    crowd: str
    votes: list
    delay: float
    id: str | None = None

    def fields(self, callback_url):
        hurried = self.crowd in ("is silent", "is late")
        return {
            "prompt": self.prompt,
            "options": OPTIONS,
            "min_responses": 3,
            "decide_within_seconds": 3 if hurried else None,
            "callback_url": callback_url,
            "idempotency_key": self.prompt,
        }


def draw_orders(seed, count, crowds=CROWDS):
    rng = random.Random(seed)
    orders = []
    for number, crowd in enumerate(rng.choices(list(crowds), list(crowds.values()), k=count)):
        agreed = [rng.randrange(len(OPTIONS))] * 3
        votes = {"is split": [0, 1, 2], "is silent": [], "is cancelled on": []}.get(crowd, agreed)
        delay = rng.uniform(3, 5) if crowd == "is late" else rng.uniform(0, 2)
        orders.append(Order(f"Which message is better? (number {number})", crowd, votes, delay))
    return orders


def place(world, orders, span):
    """Enqueue the orders evenly over `span` seconds, in small batches."""
    began = time.time()
    for start in range(0, len(orders), 5):
        time.sleep(max(began + span * start / len(orders) - time.time(), 0))
        place_batch(world, orders[start : start + 5])


def place_batch(world, orders):
    for order in orders:
        world.service.answer(order.prompt, *order.votes, after=order.delay)
    body = {"asks": [order.fields(world.receiver.url) for order in orders]}
    accepted = insist(world, "POST", "/v1/asks/batch", json=body)["asks"]
    for order, ask in zip(orders, accepted, strict=True):
        order.id = ask["id"]
        if order.crowd == "is cancelled on":
            insist(world, "POST", f"/v1/asks/{order.id}/cancel")


def follow_feed(world, done):
    """Read the feed as it grows, until `done` is set and it has no more. Returns the events."""
    seen, cursor = [], ""
    while True:
        last_look = done.is_set()
        page = insist(world, "GET", "/v1/events", params={"cursor": cursor, "limit": 1000})
        seen, cursor = seen + page["events"], page["next_cursor"]
        if last_look and not page["events"]:
            return seen
        done.wait(0.1)


def all_asks(world, **filters):
    asks, cursor = [], ""
    while cursor is not None:
        page = insist(world, "GET", "/v1/asks", params={"cursor": cursor, "limit": 500, **filters})
        asks, cursor = asks + page["asks"], page["next_cursor"]
    return asks


def insist(world, method, path, **options):
    """Retry as a client would, through a 503 or a dead server. Any other error ends the run."""

    def answered():
        reply = world.relay.http.request(method, path, **options)
        return reply.status_code != 503 and reply

    reply = eventually(answered, 300, ignoring=httpx.TransportError)
    assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
    return reply.json()
