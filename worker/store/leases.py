"""Leases. A claim pushes a row's due time out, so the rows of a dead worker fall due again."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import Column, Table, select, tuple_, update

from worker.store.database import Database
from worker.store.rows import AnyRow

LEASE_SECONDS = 8

Job = TypeVar("Job", covariant=True)


@dataclass(frozen=True, eq=False)
class Lease:
    number: int
    step: int
    ask_id: str
    claimed_at: float

    def holds(self, row: AnyRow) -> bool:
        return row.step == self.step and row.claimed_at is not None


@dataclass(frozen=True)
class Claimed(Generic[Job]):
    jobs: Sequence[Job]
    more: bool
    """More may be due than could be started: look again when some of these are done."""


def renew(db: Database, table: Table, leases: Iterable[Lease], now: float) -> None:
    key: Column[int] = next(iter(table.primary_key))
    held = [(each.number, each.step) for each in leases]
    # A row that is locked is being written back, and needs no renewal.
    ours = (
        select(key)
        .where(key.in_([number for number, _ in held]), tuple_(key, table.c.step).in_(held))
        .where(table.c.claimed_at.is_not(None))
        .with_for_update(skip_locked=True)
    )
    began = time.monotonic()
    with db.write() as connection:
        until = now + (time.monotonic() - began) + LEASE_SECONDS
        connection.execute(update(table).where(key.in_(ours)).values(due_at=until))
