"""The faults, and a seeded timetable for them. Faults on different parts overlap."""

import itertools
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from tests.chaos import callers
from tests.chaos.orders import Order
from tests.harness import After, Drop, Hold, Reply, eventually

SERVICE_ERRORS = [
    Reply.error(500, "SERVER_ERROR"),
    Reply.error(429, "RATE_LIMITED", headers={"Retry-After": "1"}),
    Reply(503, "<h1>Service Unavailable</h1>"),
    After(Reply(502, "<h1>Bad Gateway</h1>")),
    After(Reply(200, "<h1>Sign in to this network</h1>")),
    After(Drop()),
    After(Hold(seconds=3)),
]
RECEIVER_ERRORS = [Reply(500), Reply(429), Drop(), Hold(Reply(503), seconds=3)]
LONG_OUTAGE = 15
RESPITE = 4
CLOCK_STEP = 600


@dataclass(frozen=True)
class Fault:
    at: float
    seconds: float
    part: str
    kind: Callable

    def __str__(self):
        return f"{self.part}: {self.kind.__name__} for {self.seconds:.1f} s"


@dataclass
class Outage:
    part: str
    began: float
    ended: float = math.inf


def kill(world, part, seconds):
    process = _running(world, part)
    process.kill()
    time.sleep(seconds)
    _revive(world, process)


def terminate(world, part, seconds):
    process, began = _running(world, part), time.time()
    code = process.stop()
    # A stop that waits on a server may run out of time, if the server is out for much of it.
    excused = process.logged("so exiting now") and _servers_out(world, began) > LONG_OUTAGE
    if code and not excused:
        world.surprises.append(f"{part} exited with {code} on SIGTERM")
    time.sleep(seconds)
    _revive(world, process)


def freeze(world, part, seconds):
    process = _running(world, part)
    process.freeze()
    time.sleep(seconds)
    process.thaw()


def restart(world, part, seconds):
    server = getattr(world, part)
    server.stop()
    time.sleep(seconds)
    server.start()


def crash(world, part, seconds):
    server = getattr(world, part)
    server.kill()
    time.sleep(seconds)
    server.start()


def flush(world, part, seconds):
    for _ in range(3):
        world.redis.flush()
        time.sleep(seconds / 3)


def fall_silent(world, part, seconds):
    """For good, but only on the connections that are open."""
    world.proxy.fall_silent()
    time.sleep(seconds)


def fill_disk(world, part, seconds):
    if part == "postgres":
        world.postgres.set_read_only(True)
        time.sleep(seconds)
        world.postgres.set_read_only(False)
    else:
        process = _running(world, part)
        process.limit_files(0)
        time.sleep(seconds)
        process.limit_files(None)


def set_back(world, part, seconds):
    """It stays back until a new ask has had its verdict, and then steps forward.

    That ask is the most urgent, since the older ones' deadlines stay and they may fill the window.
    """
    world.clock.set(-CLOCK_STEP)
    time.sleep(seconds)
    prompt = f"Which, with the clock set back? ({time.time()})"
    order = Order(prompt, "agrees in a hurry", [0] * 3, 0)
    callers.place_batch(world, [order])
    try:
        eventually(lambda: callers.insist(world, "GET", f"/v1/asks/{order.id}")["latest"], 150)
    except AssertionError:
        world.surprises.append(f"{order.id} had no verdict while the clock was back")
    world.clock.set(0)
    # Long enough for a heartbeat, without which no worker could tell the next step from this one.
    time.sleep(seconds + 5)


def errors(world, part, seconds):
    setattr(world, f"{part}_errors", SERVICE_ERRORS if part == "service" else RECEIVER_ERRORS)
    time.sleep(seconds)
    setattr(world, f"{part}_errors", [])


PEERS = [("service", errors), ("receiver", errors), ("service", restart), ("receiver", restart)]
EMBEDDED = [
    ("up", kill),
    ("up", freeze),
    *PEERS,
    ("up", terminate),
    ("up", fill_disk),
    ("clock", set_back),
    ("up", kill),
]
SPLIT = [
    ("worker 1", kill),
    ("worker 2", freeze),
    ("redis", flush),
    ("redis", restart),
    ("postgres", restart),
    *PEERS,
    ("worker 2", kill),
    ("worker 1", freeze),
    ("worker 1", terminate),
    ("redis", freeze),
    ("postgres", crash),
    ("postgres", freeze),
    ("web", kill),
    ("proxy", fall_silent),
    ("postgres", fill_disk),
    ("clock", set_back),
]


def timetable(seed, kinds, count, span, longest):
    """`count` faults over `span` seconds, taking the `kinds` in turn, as a list for each part."""
    rng = random.Random(seed)
    faults = [
        Fault(rng.uniform(0, span), rng.uniform(0.2, longest if kind is freeze else longest / 3),
              part, kind)
        for part, kind in itertools.islice(itertools.cycle(kinds), count)
    ]  # fmt: skip
    by_part = defaultdict(list)
    for fault in sorted(faults, key=lambda fault: fault.at):
        by_part[fault.part].append(fault)
    return list(by_part.values())


def inflict(world, faults, began, say):
    """One part's faults, one after another."""
    for fault in faults:
        time.sleep(max(began + fault.at - time.time(), 0))
        say(f"{time.time() - began:6.1f} s  {fault}")
        world.outages.append(outage := Outage(fault.part, time.time()))
        fault.kind(world, fault.part, fault.seconds)
        outage.ended = time.time()
        # Where a start is slow, each fault would otherwise strike before any call is out.
        time.sleep(RESPITE if fault.kind in (kill, terminate) else 0)


def processes(world):
    relay = world.relay
    workers = {f"worker {number}": each for number, each in enumerate(relay.workers, 1)}
    return {"up" if relay.embedded else "web": relay.server, **workers}


def _servers_out(world, since):
    """Seconds for which Postgres or Redis has been out since then, each counted apart."""
    servers = (each for each in world.outages if each.part in ("postgres", "proxy", "redis"))
    return sum(max(min(each.ended, time.time()) - max(each.began, since), 0) for each in servers)


def _running(world, part):
    process = processes(world).get(part) or getattr(world, part)
    if not process.alive:
        world.surprises.append(f"{part} exited by itself")
        _revive(world, process)
    return process


def _revive(world, process):
    """As a supervisor would: a process that starts while the database is down exits at once."""
    ready = "the API and the console are at" if process.command[-1] == "web" else "worker ready"
    give_up_at = time.monotonic() + 180
    while not process.alive:
        assert time.monotonic() < give_up_at, process.log[-3000:]
        process.start()
        eventually(lambda: not process.alive or process.logged(ready), 120)
        assert process.alive or process.logged("askrelay: the database "), process.log[-3000:]
