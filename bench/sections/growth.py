"""Worker memory and query times with a thousand stored asks and with a million, a tenth queued.

Those that are not queued are SQL copies of a settled ask, with its event and delivery. Memory is
the peak resident size of a newly started worker (on SQLite, of `askrelay up`) over 8 s of reading
20 open questions. A time is the median of 30 calls, by turns on the small database and the large.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from statistics import median

import psutil
import uvloop
from sqlalchemy import select

from bench import load, seeding
from bench.lab import Lab
from bench.peers.job import asks
from bench.report import Row, expect
from tests.harness import Relay
from worker.asks.outcomes import Created, Seen
from worker.asks.timing import Timing
from worker.callers.keys import KEYLESS
from worker.db import tables
from worker.db.database import Database
from worker.history import listing as stored_asks
from worker.limits.limiter import Limits, Rate
from worker.ops import upkeep
from worker.steps import reads, submits
from worker.steps.store import Store

SMALL = 1000
OPEN = 20
"""The worker keeps this many questions open, and reads each every second."""
SETTINGS = {"ASKRELAY_MAX_OPEN": OPEN, "ASKRELAY_MAX_UNDECIDED": 0}
REPEATS = 30
# The limits are on, so that their queries are timed, but too wide to hold anything back.
WIDE = Limits(Rate(10**6, 3600), Rate(10**6, 3600), max_open=10**6)
TIMING = Timing(poll=(30,), late=())


def run(lab: Lab) -> Iterator[Row]:
    sizes = SMALL, lab.size(1_000_000, 20_000)
    for name, process, workers in [("Postgres", "worker", 1), ("SQLite", "`askrelay up`", None)]:
        with ExitStack() as stack:
            megabytes, databases = [], []
            for size in sizes:
                relay = stack.enter_context(lab.relay(workers, **SETTINGS))
                databases.append(stack.enter_context(closing(database(relay))))
                write_originals(lab, relay)
                relay.stop()
                _fill(databases[-1], size)
                megabytes.append(_memory(lab, relay))
            yield from _rows(f"{name}, {sizes[0]:,} to {sizes[1]:,}", process, megabytes, databases)


def _rows(title: str, process: str, megabytes: list[float], dbs: list[Database]) -> Iterator[Row]:
    small, grown = megabytes
    yield Row(f"{title}: {process} memory", f"{small:.0f} MB to {grown:.0f} MB")
    queries = [_queries(db) for db in dbs]
    for name in queries[0]:
        # By turns, so that whatever else the machine is doing slows both alike.
        turns = [[_milliseconds(name, each[name]) for each in queries] for _ in range(REPEATS)]
        small, grown = map(median, zip(*turns, strict=True))
        figure = f"{small:.2f} ms to {grown:.2f} ms ({grown / small:.1f}x)"
        yield Row(f"{title}: {name}", figure)


def _fill(db: Database, size: int) -> None:
    seeding.add_settled(db, size - size // 10 - OPEN - 1)
    seeding.add_queued(db, size // 10 - 1)
    seeding.finish(db)
    counts = seeding.stored(db)
    expect((sum(counts.values()), counts["queued"]) == (size, size // 10), f"seeded {counts}")


def database(relay: Relay) -> Database:
    in_file = f"sqlite:///{relay.env['ASKRELAY_DATA_DIR']}/askrelay.db"
    url = relay.env.get("DATABASE_URL", in_file)
    return Database(url.replace("postgresql:", "postgresql+psycopg:"))


def write_originals(lab: Lab, relay: Relay) -> None:
    """One settled ask and one queued, for `seeding` to copy, and the open ones between them."""
    for count, kind, awaited in [(1, "webhooks", 1), (OPEN + 1, "questions", OPEN)]:
        lab.fakes.begin(silent=kind == "questions", reads_to_close=1)
        batch = load.in_batches(asks(count, lab.fakes.hook))
        load.accepted(uvloop.run(load.send_all(relay.port, batch)))
        lab.fakes.wait_for(awaited, kind)


def _memory(lab: Lab, relay: Relay) -> float:
    """The most that is resident, from a fresh start through some seconds of work."""
    relay.start()
    worker = psutil.Process((relay.workers or [relay.server])[0].pid)
    reads_before, most = lab.fakes.counts()["reads"], 0
    for _ in range(lab.size(80, 30)):
        time.sleep(0.1)
        most = max(most, worker.memory_info().rss)
    expect(lab.fakes.counts()["reads"] >= reads_before + OPEN, "the worker was not working")
    relay.stop()
    return most / 1e6


def _queries(db: Database) -> dict[str, Callable[[], object]]:
    """The store's own functions, called from here with the relay stopped."""
    with db.read() as connection:
        old = select(tables.asks.c.id).order_by(tables.asks.c.number).offset(SMALL // 2)
        ids = connection.scalars(old.limit(REPEATS)).all()

    store = Store(db, WIDE, TIMING)

    def at(now: float) -> None:
        db.clock = lambda: now

    def sweep() -> bool:
        at(time.time() + 3 * TIMING.poll[0])
        return "submit" in upkeep.overdue(db) and bool(submits.ready(store))

    def claim_submit() -> bool:
        at(time.time())
        claims = submits.claim(store, submits.ready(store)[:1])
        return bool(submits.record(store, {it: Created(f"q_{it.key}", None) for it in claims}))

    def claim_read() -> bool:
        at(next(clock))
        claims = reads.claim(store, reads.ready(store)[:1])
        return bool(reads.record(store, dict.fromkeys(claims, Seen([]))))

    clock = (time.time() + 2 * TIMING.poll[0] * turn for turn in range(1, REPEATS + 1))
    page = partial(stored_asks.page, db, KEYLESS, WIDE, 50)
    return {
        "sweep": sweep,
        "claim and record a read": claim_read,
        "claim and record a submit": claim_submit,
        "get": lambda: stored_asks.get(db, KEYLESS, ids.pop(), WIDE),
        "list": lambda: page(stored_asks.Filter()).asks,
        "list the open ones": lambda: page(stored_asks.Filter(status="open")).asks,
    }


def _milliseconds(name: str, query: Callable[[], object]) -> float:
    began = time.perf_counter()
    expect(query(), f"{name} found nothing")
    return 1000 * (time.perf_counter() - began)
