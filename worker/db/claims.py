"""Leases. A claim pushes a row's due time out, so the rows of a dead worker fall due again."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sqlalchemy import Column, Table, select, tuple_, update

from worker.asks.timing import Timing
from worker.db.database import Database
from worker.db.rows import AnyRow


@dataclass(frozen=True, eq=False)
class Lease:
    number: int
    claim_count: int
    ask_id: str
    claimed_at: float

    def holds(self, row: AnyRow) -> bool:
        return row.claim_count == self.claim_count and row.claimed_at is not None


def term(timing: Timing, now: float) -> Callable[[], float]:
    """When a lease that is about to be written will end. Seconds spent waiting for locks add on."""
    began = time.monotonic()
    return lambda: now + int(time.monotonic() - began) + timing.lease


def renew(db: Database, table: Table, leases: Iterable[Lease], timing: Timing, now: float) -> None:
    key: Column[int] = next(iter(table.primary_key))
    held = [(each.number, each.claim_count) for each in leases]
    # A row that is locked is being written back, and needs no renewal.
    ours = (
        select(key)
        .where(key.in_([number for number, _ in held]), tuple_(key, table.c.claim_count).in_(held))
        .where(table.c.claimed_at.is_not(None))
        .with_for_update(skip_locked=True)
    )
    until = term(timing, now)
    with db.write() as connection:
        connection.execute(update(table).where(key.in_(ours)).values(due_at=until()))
