"""Changing asks. A change and the event that it calls for are one transaction."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, bindparam, select, update

from worker.asks.ask import Rule
from worker.asks.changes import Change
from worker.asks.lifecycle import event_between
from worker.db.database import Database
from worker.db.rows import AnyRow, decode, encode
from worker.db.tables import asks
from worker.memory import indexing
from worker.owner import outbox
from worker.steps import sharing
from worker.webhooks import events

log = logging.getLogger(__name__)

POSTPONE_SECONDS = 60

_UPDATE = update(asks).where(asks.c.number == bindparam("which"))
_LOCK = (
    select(asks)
    .where(asks.c.number.in_(bindparam("numbers")))
    .order_by(asks.c.number)
    .with_for_update(key_share=True)
)


def lock(connection: Connection, numbers: Iterable[int]) -> dict[int, AnyRow]:
    return {row.number: row for row in connection.execute(_LOCK, {"numbers": list(numbers)})}


def apply(
    db: Database, connection: Connection, moves: Sequence[tuple[AnyRow, Rule]], now: float
) -> list[Change]:
    """Put each locked row through its rule. Queued asks that share its question follow suit."""
    changes, happened = _change(db, connection, moves, now)
    following = sharing.followers(connection, [row for row, _ in moves], changes, now)
    their_changes, their_events = _change(db, connection, following, now)
    events.append(connection, happened + their_events)
    return changes + their_changes


def _change(
    db: Database, connection: Connection, moves: Sequence[tuple[AnyRow, Rule]], now: float
) -> tuple[list[Change], list[events.Draft]]:
    """A row that raises is postponed, and the rest go on."""
    changes, happened = [], []
    columns: dict[int, dict[str, Any]] = {}
    for row, rule in moves:
        try:
            before = decode(row)
            ask = rule(before)
            changed = encode(ask, since=before)
            if event := event_between(before, ask):
                changed["sequence"] = sequence = row.sequence + 1
                view = db.view(ask)
                happened.append(events.draft(row.number, row.caller, view, event, sequence, now))
        except Exception as error:
            _log_postponed(row.id, error)
            columns[row.number] = _postponed(row, now)
            continue
        if before.status == "queued" != ask.status:
            changed["turn"] = None
        columns[row.number] = changed
        changes.append(Change(before, ask, event))
    _write(connection, columns)
    indexing.update(connection, changes)
    outbox.follow(connection, changes, now)
    return changes, happened


def _log_postponed(ask_id: str, error: Exception) -> None:
    # A damaged row's error quotes the row, prompt and all, so its traceback is left out.
    traceback = None if isinstance(error, ValidationError) else error
    problem, about = type(error).__name__, {"ask_id": ask_id}
    log.error("%s: postponed after a %s", ask_id, problem, exc_info=traceback, extra=about)


def _postponed(row: AnyRow, now: float) -> dict[str, float | None]:
    later = now + POSTPONE_SECONDS
    post_was_out = row.claimed_at is not None and row.next_step == "submit"
    return {
        "uncertain_submits": row.uncertain_submits + post_was_out,
        "claimed_at": None,
        "due_at": row.due_at and later,
        "settle_by": row.settle_by and max(row.settle_by, later),
    }


def _write(connection: Connection, columns: dict[int, dict[str, Any]]) -> None:
    alike = defaultdict(list)
    for number, changed in columns.items():
        if changed:
            alike[frozenset(changed)].append({"which": number, **changed})
    for batch in alike.values():
        connection.execute(_UPDATE, batch)
