"""Filling a relay's database by bulk SQL: copies of rows that a real relay wrote."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Table,
    Text,
    cast,
    func,
    insert,
    literal,
    literal_column,
    select,
    update,
)

from worker.asks.ask import AskState
from worker.asks.sharing import question_key
from worker.db.database import Database
from worker.db.rows import ASKS, decode, encode
from worker.db.tables import ask_texts, asks, deliveries, events, questions, relay
from worker.history import indexing

CHUNK = 100_000


def add_settled(db: Database, count: int) -> None:
    """Copies of the first settled ask, each with its event and its delivery; none is recalled."""
    with db.read() as connection:
        first = select(events.c.ask, events.c.position).order_by(events.c.position)
        ask, event = connection.execute(first.limit(1)).one()
    for done in range(0, count, CHUNK):
        size = min(CHUNK, count - done)
        with db.write() as connection:
            number = _after(connection, asks.c.number)
            position = _after(connection, relay.c.feed_position)
            ask_id, event_id = _id("ask_", number), _id("evt_", position)
            settled_at = asks.c.settled_at - number
            question = _copy_question(connection, ask, size, ask_id)
            new_ask = {"number": number, "id": ask_id, "settled_at": settled_at, **question}
            _copy(connection, asks.c.number, ask, size, new_ask)
            _copy(connection, ask_texts.c.ask, ask, size, {"ask": number})
            new_event = {"position": position, "id": event_id, "ask": number}
            _copy(connection, events.c.position, event, size, new_event)
            new_delivery = {"event": position, "ask_id": ask_id}
            _copy(connection, deliveries.c.event, event, size, new_delivery)
            connection.execute(update(relay).values(feed_position=relay.c.feed_position + size))


def add_queued(db: Database, count: int) -> None:
    """Copies of the last queued ask, in line behind it."""
    with db.write() as connection:
        last = connection.scalar(select(func.max(asks.c.number)).where(asks.c.state == "queued"))
        number, position = (
            _after(connection, asks.c.number),
            _after(connection, questions.c.position),
        )
        ask_id = _id("ask_", number)
        question = _copy_question(connection, last, count, ask_id, position=position)
        new = {"number": number, "id": ask_id, **question}
        _copy(connection, asks.c.number, last, count, new)
        _copy(connection, ask_texts.c.ask, last, count, {"ask": number})


def add_answered(db: Database, changes: Sequence[dict]) -> None:
    """Copies of the first settled ask with these fields, indexed as the relay would, no events."""
    with db.read() as connection:
        settled = ASKS.where(asks.c.verdict.is_not(None)).order_by(asks.c.number)
        original = decode(connection.execute(settled.limit(1)).one())
        last = max(connection.scalar(select(func.max(it.c.number))) for it in (asks, questions))
    for start in range(0, len(changes), 1000):
        numbered = enumerate(changes[start : start + 1000], last + 1 + start)
        copies = [_changed(original, number, change) for number, change in numbered]
        links = {"caller": original.question.caller}
        with db.write() as connection:
            rows = [encode(ask.question) | {"number": ask.number} for ask in copies]
            connection.execute(insert(questions), rows)
            rows = [
                encode(it) | links | {"number": it.number, "question": it.number} for it in copies
            ]
            for row, ask in zip(rows, copies, strict=True):
                row["topic"] = ask.fields.topic
            connection.execute(insert(asks), rows)
            indexing.add(connection, copies)


def _changed(ask: AskState, number: int, change: dict) -> AskState:
    ask_id, fields = f"ask_{number:024x}", ask.fields.model_copy(update=change)
    key = question_key(ask.question.caller, fields)
    question = replace(ask.question, asked_by=ask_id, idempotency_key=ask_id, key=key)
    copy = replace(ask, number=number, id=ask_id, fields=fields, question=question)
    return replace(copy, verdict=copy.count.verdict)


def finish(db: Database) -> None:
    """Leave Postgres as it would be had the rows come one by one, with autovacuum on."""
    if db.is_sqlite:
        return
    with db.read() as connection:
        for table in asks, questions:
            sequence = func.pg_get_serial_sequence(table.name, "number")
            connection.execute(select(func.setval(sequence, func.max(table.c.number))))
        connection.exec_driver_sql("VACUUM ANALYZE")


def stored(db: Database) -> dict[str, int]:
    with db.read() as connection:
        by_status = select(asks.c.state, func.count()).group_by(asks.c.state)
        return dict(connection.execute(by_status).all())


_N = literal_column("series.n", Integer)


def _after(connection: Connection, column: ColumnElement) -> ColumnElement:
    return _N + connection.scalar(select(func.max(column)))


def _id(prefix: str, number: ColumnElement) -> ColumnElement:
    """As long as a real id, so that the indexes are as large."""
    return literal(f"{prefix}00000000000000", Text) + cast(number + 1_000_000_000, Text)


def _copy_question(
    connection: Connection, ask: int, count: int, ask_id: ColumnElement, **new: ColumnElement
) -> dict[str, ColumnElement]:
    """Copies of this ask's question, a day old. Returns the column that points asks to them."""
    original = connection.scalar(select(asks.c.question).where(asks.c.number == ask))
    number = _after(connection, questions.c.number)
    new |= {"number": number, "asked_by": ask_id, "idempotency_key": ask_id}
    new |= {"expires_at": questions.c.expires_at - 86400}
    _copy(connection, questions.c.number, original, count, new)
    return {"question": number}


def _copy(connection: Connection, key: ColumnElement, row: int, count: int, new: dict) -> None:
    table: Table = key.table
    series = select(literal_column("1").label("n")).cte("series", recursive=True, nesting=True)
    series = series.union_all(select(series.c.n + 1).where(series.c.n < count))
    values = [new.get(column.name, column) for column in table.c]
    copies = select(*values).select_from(table.join(series, key == row))
    connection.execute(insert(table).from_select(table.c.keys(), copies))
