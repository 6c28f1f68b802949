"""One chaos run: a full window, then asks and faults together, then calm, then the evidence."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.chaos import callers, faults
from tests.chaos.checks import Evidence, wants_runoff
from tests.chaos.orders import draw_orders

PATIENCE = 45
"""With no event for this long after the faults, whatever is left counts as stranded."""


@dataclass(frozen=True)
class Plan:
    """`asks` and `faults` are spread over `span` seconds."""

    seed: int = 1
    asks: int = 2000
    faults: int = 64
    span: float = 180
    longest_fault: float = 12


def run(world, plan, say=print):
    orders = draw_orders(plan.seed, plan.asks)
    kinds = faults.EMBEDDED if world.relay.embedded else faults.SPLIT
    timetable = faults.timetable(plan.seed, kinds, plan.faults, plan.span, plan.longest_fault)
    callers.fill_the_window(world)
    began, done = time.time(), threading.Event()
    by_prompt, runoffs = {order.prompt: order for order in orders}, []

    def on_event(event):
        if wants_runoff(ask := event["data"]):
            runoffs.append(pool.submit(callers.run_off, world, by_prompt[ask["prompt"]], ask["id"]))

    with ThreadPoolExecutor(len(timetable) + 32) as pool:
        follower = pool.submit(callers.follow_feed, world, done, on_event)
        try:
            work = [pool.submit(faults.inflict, world, each, began, say) for each in timetable]
            for each in [pool.submit(callers.place, world, orders, plan.span), *work]:
                each.result()
            calm = time.time()
            wait_for_backlog(world)
            asks, feed = wait_for_rest(world, PATIENCE)
            say(f"{time.time() - began:6.1f} s  {time.time() - calm:.1f} s after the last fault")
        finally:
            done.set()
    for each in runoffs:
        each.result()
    world.surprises += [
        f"{part} exited by itself" for part, p in faults.processes(world).items() if not p.alive
    ]
    return Evidence(world, asks, feed, follower.result())


def wait_for_backlog(world):
    """Wait for as long as unsettled asks are getting fewer, at little cost to the relay."""

    def get(path, **params):
        return callers.insist(world, "GET", path, params=params)

    head, moved_at = None, time.time()
    while any(get("/v1/asks", status=each, limit=1)["asks"] for each in ("queued", "open")):
        before, head = head, get("/v1/events", cursor="now")["next_cursor"]
        moved_at = moved_at if head == before else time.time()
        if time.time() - moved_at > PATIENCE:
            return
        time.sleep(0.25)


def wait_for_rest(world, patience):
    """The asks and the feed, once nothing is left to do or `patience` has run out."""
    give_up_at, at_once = time.time() + patience, threading.Event()
    at_once.set()
    while True:
        ran_off = {order.id for order in world.orders if order.runoffs}
        asks, feed = callers.all_asks(world), callers.follow_feed(world, at_once)
        taken = {request.json["id"] for request in list(world.taken)}
        busy = any(_busy(world, ask) for ask in asks) or any(e["id"] not in taken for e in feed)
        busy |= any(wants_runoff(ask) and ask["id"] not in ran_off for ask in asks)
        if not busy or time.time() > give_up_at:
            return asks, feed
        time.sleep(0.5)


def _busy(world, ask):
    # An ask can settle while its POST is out. The relay has then still to hear, or write it off.
    accounted_for = ask["uncertain_submits"] + bool(ask["question_id"])
    alone = not ask["reuse_within_seconds"]
    unaccounted = alone and len(world.service.asked(ask["prompt"])) > accounted_for
    return not ask["latest"] or ask["watching"] or unaccounted
