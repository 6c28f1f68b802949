"""What agent ids that are at their limit cost everybody else, in SQL statements."""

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
from worker.limits import agents, queues
from worker.limits.allowance import Limits, Rate
from worker.ops import upkeep
from worker.ops.overview import overview
from worker.steps import holds, intake, reads, submits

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
            before, after = (costs(db, limits, *span) for span in [(0, FEW), (FEW, many)])
        for work, (statements, seconds) in after.items():
            base = before[work][0]
            yield Row(
                f"{work}, {many:,} agent ids at the {name}",
                f"{statements} statements in {1000 * seconds:.0f} ms; {base} with {FEW}",
            )


def costs(db: Database, limits: Limits, have: int, want: int) -> dict[str, tuple[int, float]]:
    """Bring more agent ids to their limit. Then, for each kind of work: statements and seconds."""
    start = 1_000_000.0
    now = start + 90
    for number in range(have, want):
        ids = _enqueue(db, agents.register(db, f"agent-{number}"), 2, start)
        _post(db, ids, limits, start)
        claims = reads.claim(db, ids, limits, TIMING, start + 40)
        reads.record(db, dict.fromkeys(claims, Seen([])), limits, TIMING, start + 40)
    holds.hold(db, queues.waiting(db, limits, start), limits, start)
    other = agents.register(db, f"other-{want}")

    def sweep() -> None:
        upkeep.overdue(db, now)
        waiting = queues.waiting(db, limits, now)
        holds.hold(db, waiting, limits, now)
        ready = submits.late(db, waiting, now) + reads.ready(db, limits, TIMING, now)
        expect(len(waiting) == want and not ready, "not every agent id is at its limit")

    def one_ask() -> None:
        expect(_post(db, _enqueue(db, other, 1, now), limits, now), "the ask was not posted")
        submits.ready(db, limits, now)

    return {
        "an idle sweep": _measured(db, sweep),
        "the overview behind /metrics": _measured(db, lambda: overview(db, ADMIN, limits, now)),
        "one other ask": _measured(db, one_ask),
    }


def _enqueue(db: Database, agent: int, count: int, now: float) -> list[str]:
    new = intake.NewAsks([AskRequest(prompt="Which?")] * count)
    stored = intake.enqueue(db, KEYLESS, agent, new, intake.Terms(TIMING, 0), now)
    return [each.ask.id for each in stored]


def _post(db: Database, ask_ids: list[str], limits: Limits, now: float) -> bool:
    replies = {
        claim: Created(f"q_{claim.number}", None)
        for claim in submits.claim(db, ask_ids, limits, TIMING, now)
    }
    return bool(submits.record(db, replies, limits, TIMING, now))


def _measured(db: Database, work: Callable[[], object]) -> tuple[int, float]:
    statements = []

    def count(*_: object) -> None:
        statements.append(None)

    event.listen(db.engine, "before_cursor_execute", count)
    began = time.perf_counter()
    work()
    event.remove(db.engine, "before_cursor_execute", count)
    return len(statements), time.perf_counter() - began
