"""Claims: how a worker takes a row that is due a call, be it a question, a webhook or a message.

It takes a lease on the row, renews that while the call is out, and then records the reply. If the
lease runs out, another worker may take the row, and a late reply then adds only its facts.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ClassVar, TypeVar, cast

from sqlalchemy import (
    Column,
    ColumnElement,
    Double,
    Table,
    Update,
    bindparam,
    select,
    tuple_,
    update,
)

from worker.db.database import Database
from worker.db.faults import TimedOut
from worker.errors import DatabaseDown

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
NOW = bindparam("now", type_=Double)


@dataclass(frozen=True, eq=False)
class Claim:
    column: ClassVar[Column[Any]]
    """Names the claimed row. No new row may ever get the value of a deleted one."""

    key: int | str = field(repr=False)
    count: int
    ask_id: str

    def holds(self, row: Any) -> bool:
        return row.claim_count == self.count and row.leased_until is not None


def free(table: Table) -> ColumnElement[bool]:
    """No worker holds the row, as of the parameter `now`."""
    return table.c.leased_until.is_(None) | (table.c.leased_until <= NOW)


def take(table: Table) -> Update:
    """Claims rows up to the parameter `until`."""
    return update(table).values(
        claim_count=table.c.claim_count + 1, leased_until=bindparam("until")
    )


def renew(db: Database, claims: Iterable[Claim], lease: float) -> None:
    by_kind = defaultdict(list)
    for claim in claims:
        by_kind[type(claim)].append((claim.key, claim.count))
    for kind, held in by_kind.items():
        key, table = kind.column, kind.column.table
        # A row that is locked is being recorded, and needs no renewal.
        ours = (
            select(key)
            .where(table.c.leased_until.is_not(None), tuple_(key, table.c.claim_count).in_(held))
            .where(key.in_([each for each, _ in held]))
            .with_for_update(key_share=True, skip_locked=True)
        )
        with db.write() as connection:
            connection.execute(
                update(table).where(key.in_(ours)).values(leased_until=db.clock() + lease)
            )


Record = TypeVar("Record", bound=Callable[..., list[Any]])


def until_recorded(record: Record) -> Record:
    """Make a function that records replies outlast a database outage, and one bad row.

    A question id that is dropped means a second question. A reply that can never be recorded is
    logged, and its call is made again when the lease runs out.
    """

    @wraps(record)
    def patiently(where: object, replies: Mapping[Claim, Any], *more: object) -> list[Any]:
        while True:
            try:
                return record(where, replies, *more)
            except DatabaseDown as error:
                if len(replies) == 1 or not isinstance(error, TimedOut):
                    time.sleep(RETRY_SECONDS)
                    continue
            except Exception:
                if len(replies) == 1:
                    (ask_id,) = (claim.ask_id for claim in replies)
                    about = {"ask_id": ask_id}
                    log.exception("%s: its reply cannot be recorded", ask_id, extra=about)
                    return []
            # The database does not say which row it refused, or which took too long.
            alone = [{claim: outcome} for claim, outcome in replies.items()]
            return [each for one in alone for each in patiently(where, one, *more)]

    return cast(Record, patiently)
