"""The relay's users: what they ask, what the crowd will say, and one who follows the feed."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import httpx

from tests.harness import eventually

FILLER = "Which, once the crowd is back?"
OPTIONS = ["Apologise", "Just state it", "Say nothing"]
CROWDS = {
    "agrees": 53,
    "has a minute": 5,
    "is split": 8,
    "is silent": 8,
    "is late": 7,
    "is cancelled on": 5,
    "is shared": 5,
    "races the owner": 9,
    "advises the owner": 4,
    "is not asked": 3,
    "is corrected": 4,
}
ROLES = {"races the owner": "backup", "advises the owner": "final", "is not asked": "only"}
DECIDE_WITHIN = {
    "is silent": 3,
    "is late": 3,
    "is corrected": 3,
    **dict.fromkeys(ROLES, 6),
    "is shared in a hurry": 3,
    "agrees in a hurry": 300,
}
OWNERS_SECONDS = 3
OWNERS_ANSWER = OPTIONS[-1]
"""No crowd agrees on this one."""
SHARING = 3
"""How many asks want each shared question."""


@dataclass
class Order:
    """`id` is the ask's, once the relay has accepted it.

    `acts` are what its caller does next, each after a delay. `replies` has their last statuses,
    or None where an earlier try may have gone through unseen.
    """

    prompt: str
    crowd: str
    votes: list
    delay: float
    acts: dict = field(default_factory=dict)
    copy: int = 0
    id: str | None = None
    placed_at: float | None = None
    replies: dict = field(default_factory=dict)

    def fields(self, callback_url):
        return {
            "prompt": self.prompt,
            "options": OPTIONS,
            "min_responses": 3,
            "timeout_seconds": 60 if self.crowd == "has a minute" else 3600,
            "decide_within_seconds": DECIDE_WITHIN.get(self.crowd),
            "ask_owner_seconds": OWNERS_SECONDS if self.crowd in ROLES else None,
            "owner_role": ROLES.get(self.crowd),
            "reuse_within_seconds": 86400 if "is shared" in self.crowd else None,
            "callback_url": callback_url,
            "idempotency_key": f"{self.prompt} {self.copy}",
        }


def draw_orders(seed, count, crowds=CROWDS):
    rng, orders = random.Random(seed), []
    while len(orders) < count:
        (crowd,) = rng.choices(list(crowds), list(crowds.values()))
        orders += _draw(rng, f"Which message is better? (number {len(orders)})", crowd)
    return orders[:count]


def _draw(rng, prompt, crowd):
    order = Order(prompt, crowd, [rng.randrange(len(OPTIONS) - 1)] * 3, rng.uniform(0, 2))
    match crowd:
        case "is split":
            order.votes = [0, 1, 2]
        case "is silent":
            order.votes = []
        case "is late":
            order.delay = rng.uniform(3, 5)
        case "is cancelled on":
            order.votes, order.acts = [], _leaving(rng)
        case "races the owner":
            order.delay = rng.uniform(2, 9)
            racers = rng.choice([[], ["resolve"], ["resolve"], ["resolve", "cancel"], ["cancel"]])
            at = rng.uniform(2, DECIDE_WITHIN[crowd] + 0.5)
            order.acts = {act: at + rng.uniform(0, 0.05) for act in racers}
        case "advises the owner" | "is not asked":
            order.acts = rng.choice([{}, {"resolve": rng.uniform(0, 6)}])
        case "is corrected":
            order.delay, order.acts = rng.uniform(0, 7), {"correct": rng.uniform(2, 7)}
        case "is shared":
            group = [replace(order, copy=copy, replies={}) for copy in range(SHARING)]
            group[-1].crowd = rng.choice([crowd, "is shared in a hurry"])
            rng.choice([group[0], group[0], group[-1]]).acts = _leaving(rng)
            return group
    return [order]


def _leaving(rng):
    return {rng.choice(["cancel", "delete"]): rng.choice([0, rng.uniform(0, 2)])}


def fill_the_window(world):
    """Twice as many asks as it takes, with the crowd away while the others wait for a slot.

    On a busy machine, the later asks might only ever wait for a worker.
    """
    prompts = (f"{FILLER} (number {n})" for n in range(2 * world.window))
    place_batch(world, orders := [Order(prompt, "agrees", [], 0) for prompt in prompts])
    eventually(lambda: len(world.service.reads()) >= 4 * world.window, 120)
    for order in orders:
        order.votes = [0] * 3
        world.service.answer(order.prompt, *order.votes, after=2)


def place(world, orders, span):
    """Enqueue the orders evenly over `span` seconds, in small batches, and see to their acts."""
    began, acting, done_with = time.time(), [], 0
    with ThreadPoolExecutor(64) as pool:
        for start in range(0, len(orders), 5):
            time.sleep(max(began + span * start / len(orders) - time.time(), 0))
            place_batch(world, orders[start : start + 5])
            # A question is shared only while somebody wants it, so none leaves before all are in.
            waiting = {order.prompt for order in orders[start + 5 : start + 6]}
            ready = [each for each in orders[done_with : start + 5] if each.prompt not in waiting]
            done_with += len(ready)
            acting += [pool.submit(_act, world, each, act) for each in ready for act in each.acts]
    for act in acting:
        act.result()


def place_batch(world, orders):
    for order in orders:
        if not order.copy:
            world.service.answer(order.prompt, *order.votes, after=order.delay)
    body = {"asks": [order.fields(world.receiver.url) for order in orders]}
    accepted = insist(world, "POST", "/v1/asks/batch", json=body)["asks"]
    for order, ask in zip(orders, accepted, strict=True):
        order.id, order.placed_at = ask["id"], time.time()
    world.orders += orders


def _act(world, order, act):
    time.sleep(order.acts[act])
    path = f"/v1/asks/{order.id}"
    if act in ("resolve", "correct"):
        answer = {"answer": OWNERS_ANSWER}
        reply, tries = _until_answered(world, "POST", f"{path}/{act}", json=answer)
        assert reply.status_code in (200, 409), reply.text
        order.replies[act] = reply.status_code if reply.is_success or tries == 1 else None
        return
    insist(world, "POST", f"{path}/cancel")
    if act == "delete":
        reply, tries = _until_answered(world, "DELETE", path)
        assert reply.status_code == 204 or (reply.status_code == 404 and tries > 1), reply.text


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
    """Retry as a client would. Any other error ends the run."""
    reply, _ = _until_answered(world, method, path, **options)
    assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
    return reply.json()


def _until_answered(world, method, path, **options):
    """The first reply that is not a 429, a 503 or a dead server, and how many tries that took."""
    tries = 0

    def answered():
        nonlocal tries
        tries += 1
        reply = world.relay.http.request(method, path, **options)
        return reply.status_code not in (429, 503) and reply

    return eventually(answered, 300, ignoring=httpx.TransportError), tries
