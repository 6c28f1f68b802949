"""What agent ids that are at their limit cost everybody else, in SQL statements.

They are counted around the relay's own queries, on Postgres.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

from sqlalchemy import event

from askrelay.request import AskRequest
from bench.lab import Lab
from bench.report import Row, expect
from worker.asks.outcomes import Created, Seen
from worker.asks.timing import Timing
from worker.callers.keys import KEYLESS, Caller
from worker.db import schema
from worker.db.database import Database
from worker.limits import agents
from worker.limits.limiter import Limits, Rate
from worker.ops import snapshot, upkeep
from worker.steps import intake, reads, submits
from worker.steps.store import Store

FEW = 10
TIMING = Timing(poll=(30,), late=())
ADMIN = Caller(0, "", admin=True)
READS = Rate(20, 3600)
LIMITS = {
    "submit limit": Limits(Rate(1, 3600), READS, 100, max_undecided=7),
    "open limit": Limits(Rate(60, 3600), READS, 1, max_undecided=7),
    "window": Limits(Rate(60, 3600), READS, 100, max_undecided=1),
}
"""Each is reached with one question out, and the read limit with one read."""


def run(lab: Lab) -> Iterator[Row]:
    many = lab.size(1000, 30)
    for name, limits in LIMITS.items():
        url = lab.postgres.new_database().replace("postgresql:", "postgresql+psycopg:")
        with closing(Database(url)) as db:
            schema.migrate(db)
            store = Store(db, limits, TIMING)
            before, after = (costs(store, *span) for span in [(0, FEW), (FEW, many)])
        for work, (statements, seconds) in after.items():
            base = before[work][0]
            yield Row(
                f"{work}, {many:,} agent ids at the {name}",
                f"{statements} statements in {1000 * seconds:.0f} ms; {base} with {FEW}",
            )


def costs(store: Store, have: int, want: int) -> dict[str, tuple[int, float]]:
    """Bring more agent ids to their limit. Then, for each kind of work: statements and seconds."""
    db, start = store.db, 1_000_000.0
    for number in range(have, want):
        db.clock = lambda: start
        ids = _enqueue(store, agents.register(db, f"agent-{number}"), 2)
        _post(store, ids)
        db.clock = lambda: start + 40
        reads.record(store, dict.fromkeys(reads.claim(store, ids), Seen([])))
    other, now = agents.register(db, f"other-{want}"), start + 90
    db.clock = lambda: now

    def sweep() -> None:
        upkeep.overdue(db)
        ready = submits.ready(store) + reads.ready(store)
        expect(not ready, "not every agent id is at its limit")

    def one_ask() -> None:
        expect(_post(store, _enqueue(store, other, 1)), "the ask was not posted")
        submits.ready(store, whose=[other])

    def metrics() -> None:
        snapshot.take(db, ADMIN, store.limits, now)

    return {
        "an idle sweep": _measured(db, sweep),
        "the snapshot behind /metrics": _measured(db, metrics),
        "one other ask": _measured(db, one_ask),
    }


def _enqueue(store: Store, agent: int, count: int) -> list[str]:
    new = intake.NewAsks([AskRequest(prompt="Which?")] * count)
    stored, _ = intake.enqueue(store, KEYLESS, agent, new, intake.Terms())
    return [each.ask.id for each in stored]


def _post(store: Store, ask_ids: list[str]) -> bool:
    replies = {claim: Created(f"q_{claim.key}", None) for claim in submits.claim(store, ask_ids)}
    return bool(submits.record(store, replies))


def _measured(db: Database, work: Callable[[], object]) -> tuple[int, float]:
    statements = []

    def count(*_: object) -> None:
        statements.append(None)

    event.listen(db.engine, "before_cursor_execute", count)
    began = time.perf_counter()
    work()
    event.remove(db.engine, "before_cursor_execute", count)
    return len(statements), time.perf_counter() - began
