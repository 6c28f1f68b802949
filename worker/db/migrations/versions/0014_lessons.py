"""Lessons that join a text ask to its runoffs, and every stored ask indexed again.

The searched text loses callbacks' passwords, and the terms gain notes and identifiers' parts. The
vectors go, so that a relay with a sentence model makes them again.
"""

import json
import logging
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic import BaseModel, Json, ValidationError

from worker.db.migrations.released import StoredFields, StoredResponse
from worker.history.ranking import ask_terms, precedence
from worker.history.search import searched_text
from worker.history.terms import hashed, terms

revision = "0014"
down_revision = "0013"

log = logging.getLogger("worker.db.migrations")

Row = sa.Row[*tuple[Any, ...]]

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Migration 0009 made copies of some shared questions. New asks share the one that has a key.
_JOIN_COPIES = """
UPDATE asks SET lesson = (
    SELECT copy.number FROM questions own JOIN questions copy USING (idempotency_key)
    WHERE own.number = asks.question ORDER BY copy.key IS NULL, copy.number LIMIT 1
) WHERE question IN (
    SELECT number FROM questions WHERE idempotency_key IN
        (SELECT idempotency_key FROM questions GROUP BY idempotency_key HAVING count(*) > 1)
)"""
_NEXT_BATCH = sa.text(
    "SELECT number, id, fields, verdict, decided_by,"
    " (SELECT responses FROM questions WHERE questions.number = asks.question) AS responses"
    " FROM asks WHERE number > :after ORDER BY number LIMIT 200"
)
_WRITES = {
    "fallbacks": "UPDATE asks SET has_fallback = true WHERE number = :ask",
    "runoffs": "UPDATE asks SET runoff_of = :first, lesson = (SELECT coalesce(lesson, question)"
    " FROM asks WHERE id = :first) WHERE number = :ask",
    "texts": "UPDATE ask_texts SET text = :text WHERE ask = :ask AND text <> :text",
    "precedents": "INSERT INTO precedents (ask, caller, lesson, precedence)"
    " SELECT number, caller, coalesce(lesson, question), :precedence FROM asks WHERE number = :ask",
    "terms": "INSERT INTO ask_terms SELECT CAST(value AS BIGINT), caller, ask, lesson, precedence,"
    " :size FROM precedents, {terms} WHERE ask = :ask",
}


class _Fields(StoredFields):
    runoff_of: str | None = None


class _Response(StoredResponse):
    note: str | None = None


class _Verdict(BaseModel):
    answer: str | None
    note: str | None = None


class _Ask(BaseModel, from_attributes=True):
    fields: Json[_Fields]
    verdict: Json[_Verdict] | None
    responses: Json[list[_Response]]


def upgrade() -> None:
    op.add_column("asks", sa.Column("has_fallback", sa.Boolean, nullable=False, server_default="0"))
    op.add_column("asks", sa.Column("runoff_of", sa.Text))
    op.add_column("asks", sa.Column("lesson", sa.BigInteger))
    only = sa.text("runoff_of IS NOT NULL")
    op.create_index("asks_runoffs", "asks", ["runoff_of"], sqlite_where=only, postgresql_where=only)
    op.execute(_JOIN_COPIES)
    _replace_tables()
    connection, after, done = op.get_bind(), 0, 0
    while rows := connection.execute(_NEXT_BATCH, {"after": after}).all():
        _index(connection, rows)
        after, done = rows[-1].number, done + len(rows)
        if done % 20_000 == 0:
            log.info("upgrading: %d asks are indexed again", done)
    op.create_index("ask_terms_by_ask", "ask_terms", ["ask"])


def _replace_tables() -> None:
    def common() -> list[sa.Column[int]]:
        to_ask = sa.ForeignKey("asks.number", ondelete="CASCADE")
        return [
            sa.Column("caller", sa.Integer, nullable=False),
            sa.Column("ask", _SERIAL, to_ask, nullable=False),
            sa.Column("lesson", sa.BigInteger, nullable=False),
            sa.Column("precedence", sa.Integer, nullable=False),
        ]

    op.drop_table("ask_terms")
    op.drop_table("memories")
    carried = ["lesson", "precedence", "size"]
    op.create_table(
        "ask_terms",
        sa.Column("term", sa.BigInteger, nullable=False),
        *common(),
        sa.Column("size", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("term", "caller", "ask", postgresql_include=carried),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "precedents",
        *common(),
        sa.Column("model", sa.Text, nullable=False, server_default=""),
        sa.Column("vector", sa.LargeBinary),
        sa.PrimaryKeyConstraint("ask"),
        *(sa.Index(f"precedents_by_{by}", by, "ask") for by in ("caller", "lesson", "model")),
    )


def _index(connection: sa.Connection, rows: Sequence[Row]) -> None:
    values: dict[str, list[dict[str, Any]]] = {name: [] for name in _WRITES}
    for row in rows:
        try:
            ask = _Ask.model_validate(row)
        except ValidationError:
            log.error("%s: recall will not find it, since its row is damaged", row.id)
            continue
        which, fields, first = {"ask": row.number}, ask.fields.for_today(), ask.fields.runoff_of
        by_owner = ask.verdict if row.decided_by == "owner" else None
        notes = [by_owner.answer, by_owner.note] if by_owner else []
        notes += [each.note for each in ask.responses]
        answers = [] if fields.options else [each.answer for each in ask.responses]
        values["texts"].append(which | {"text": searched_text(fields, [*answers, *notes])})
        if fields.fallback:
            values["fallbacks"].append(which)
        if first:
            values["runoffs"].append(which | {"first": first})
        if ask.verdict and (ask.responses or by_owner):
            rank = precedence(row.decided_by, bool(first))
            values["precedents"].append(which | {"precedence": rank})
            hashes = json.dumps([hashed(term) for term in ask_terms(fields, notes)])
            values["terms"].append(which | {"terms": hashes, "size": len(terms(fields.prompt))})
    on_sqlite = connection.dialect.name == "sqlite"
    listed = "json_each(:terms)" if on_sqlite else "json_array_elements_text(CAST(:terms AS json))"
    for name, statement in _WRITES.items():
        if values[name]:
            connection.execute(sa.text(statement.format(terms=listed)), values[name])
