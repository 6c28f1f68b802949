"""The relay's users: callers who ask and act, members who vote, and one who follows the feed."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.chaos.orders import OWNERS_ANSWER, Order, draw_runoff
from tests.harness import eventually

FILLER = "Which, once the crowd is back?"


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
    with ThreadPoolExecutor(128) as pool:
        for start in range(0, len(orders), 5):
            time.sleep(max(began + span * start / len(orders) - time.time(), 0))
            place_batch(world, orders[start : start + 5])
            # A question is shared only while somebody wants it, so none leaves before all are in.
            waiting = {order.prompt for order in orders[start + 5 : start + 6]}
            ready = [each for each in orders[done_with : start + 5] if each.prompt not in waiting]
            done_with += len(ready)
            for each in ready:
                acting += [pool.submit(_act, world, each, act) for act in each.acts]
                acting += [pool.submit(_vote, world, each, name) for name in each.ballots]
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


def run_off(world, first, ask_id):
    """Ask for the runoff twice at once, as two receivers of one webhook would, and vote in it."""
    order = draw_runoff(first)
    world.service.answer(order.prompt, *order.votes, after=order.delay)
    body = {"prompt": order.prompt} | ({} if order.ballots else {"min_responses": 3})

    def request(_):
        reply, _ = _until_answered(world, "POST", f"/v1/asks/{ask_id}/runoff", json=body)
        assert reply.is_success, reply.text
        return reply

    with ThreadPoolExecutor(5) as pool:
        replies = list(pool.map(request, range(2)))
        ask = replies[0].json()
        order.id, order.options, order.placed_at = ask["id"], ask["options"], time.time()
        world.orders.append(order)
        list(pool.map(lambda name: _vote(world, order, name), order.ballots))
    first.runoffs = [(reply.status_code, reply.json()["id"]) for reply in replies]


def _vote(world, order, name):
    bearer = {"Authorization": f"Bearer {world.tokens[name]}"}
    for vote in order.ballots[name]:
        time.sleep(vote.delay)
        answer = order.options[vote.answer] if order.options else vote.answer
        body = {"answer": answer, "note": vote.note}
        vote.reply = _answer(world, f"/v1/asks/{order.id}/vote", body, bearer)


def _answer(world, path, body, headers=None):
    """200, 409, or None for a 409 that may be due to an earlier try of the same request."""
    reply, tries = _until_answered(world, "POST", path, json=body, headers=headers)
    assert reply.status_code in (200, 409), f"{path}: {reply.status_code} {reply.text}"
    return reply.status_code if reply.is_success or tries == 1 else None


def _act(world, order, act):
    time.sleep(order.acts[act])
    path = f"/v1/asks/{order.id}"
    if act not in ("cancel", "delete"):
        for way in act.split(" or "):
            order.replies[way] = _answer(world, f"{path}/{way}", {"answer": OWNERS_ANSWER})
            if order.replies[way] != 409:
                break
        return
    insist(world, "POST", f"{path}/cancel")
    if act == "delete":
        reply, tries = _until_answered(world, "DELETE", path)
        assert reply.status_code == 204 or (reply.status_code == 404 and tries > 1), reply.text


def follow_feed(world, done, on_event=lambda event: None):
    """Read the feed as it grows, until `done` is set and it has no more. Returns the events."""
    seen, cursor = [], ""
    while True:
        last_look = done.is_set()
        page = insist(world, "GET", "/v1/events", params={"cursor": cursor, "limit": 1000})
        seen, cursor = seen + page["events"], page["next_cursor"]
        for event in page["events"]:
            on_event(event)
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
