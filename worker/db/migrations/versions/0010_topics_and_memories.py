"""Topics, what the report counts, answered asks' vectors, and text folded as people type it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic import BaseModel, Json, ValidationError

from worker.db.migrations.released import StoredFields, StoredResponse, StoredResult, against_guess
from worker.history.folding import plain
from worker.history.ranking import ask_terms
from worker.history.search import MADE_UP_KEY
from worker.history.terms import hashed

revision = "0010"
down_revision = "0009"

_NEXT_BATCH = sa.text(
    "SELECT number, asks.caller, idempotency_key, fields, text, memories.question, option_order,"
    " result, revised_result, (SELECT responses FROM questions q WHERE q.number = asks.question)"
    " AS responses FROM ask_texts JOIN asks ON number = ask_texts.ask"
    " LEFT JOIN memories ON memories.ask = number"
    " WHERE ask_texts.ask > :after AND number > :after ORDER BY number LIMIT 200"
)
_JUDGE = sa.text("UPDATE asks SET decided_by = :by, against_guess = :against WHERE number = :ask")
_SET_TEXT = sa.text("UPDATE ask_texts SET text = :text WHERE ask = :ask")
_DROP_TERMS = sa.text("DELETE FROM ask_terms WHERE ask = :ask")
_ADD_TERM = sa.text("INSERT INTO ask_terms VALUES (:caller, :term, :ask, :question, :size)")


class _Judged(BaseModel, from_attributes=True):
    fields: Json[StoredFields]
    option_order: Json[list[int]] | None
    result: Json[StoredResult] | None
    revised_result: Json[StoredResult] | None
    responses: Json[list[StoredResponse]]


def upgrade() -> None:
    op.add_column("asks", sa.Column("topic", sa.Text()))
    for name in ("decided_by", "against_guess"):
        op.add_column("asks", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    only = sa.text("topic IS NOT NULL")
    by_topic = ["topic", "caller", "number"]
    op.create_index("asks_by_topic", "asks", by_topic, sqlite_where=only, postgresql_where=only)
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "memories",
        sa.Column(
            "ask", serial, sa.ForeignKey("asks.number", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("caller", sa.Integer(), nullable=False),
        sa.Column("question", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False, server_default=""),
        sa.Column("vector", sa.LargeBinary()),
        sa.Index("memories_by_caller", "caller", "ask"),
        sa.Index("memories_by_model", "model", "ask"),
    )
    op.execute(
        "INSERT INTO memories (ask, caller, question)"
        " SELECT ask, min(caller), min(question) FROM ask_terms GROUP BY ask"
    )
    connection, after = op.get_bind(), 0
    while rows := connection.execute(_NEXT_BATCH, {"after": after}).all():
        _fold_again(connection, rows)
        connection.execute(_JUDGE, [{"ask": row.number} | _judged(row) for row in rows])
        after = rows[-1].number


def _judged(row: sa.Row[*tuple[Any, ...]]) -> dict[str, str]:
    with suppress(ValidationError):
        ask = _Judged.model_validate(row)
        if result := ask.revised_result or ask.result:
            by = "owner" if result.owner else "crowd" if result.source == "crowd" else ""
            return {"by": by, "against": against_guess(ask.fields, result, _answers(ask))}
    return {"by": "", "against": ""}


def _answers(ask: _Judged) -> list[str]:
    if not (options := ask.fields.options):
        return [vote.answer for vote in ask.responses]
    order = ask.option_order or range(len(options))
    return [options[order[vote.selected_option or 0]] for vote in ask.responses]


def _fold_again(connection: sa.Connection, rows: Sequence[sa.Row[*tuple[Any, ...]]]) -> None:
    """The new folding only goes further than the old, so it can start from the stored text."""
    texts, stale, terms = [], [], []
    for row in rows:
        ask = {"ask": row.number}
        text = folded = plain(row.text)
        if MADE_UP_KEY.fullmatch(row.idempotency_key or ""):
            text = "\n".join(line for line in text.split("\n") if line != row.idempotency_key)
        if text != row.text:
            texts.append(ask | {"text": text})
        if folded != row.text and row.question is not None:
            with suppress(ValidationError):  # A damaged row keeps the terms that it has.
                found = ask_terms(StoredFields.model_validate_json(row.fields).for_today())
                same = ask | {"caller": row.caller, "question": row.question, "size": len(found)}
                stale.append(ask)
                terms += [same | {"term": hashed(term)} for term in found]
    for statement, values in ((_SET_TEXT, texts), (_DROP_TERMS, stale), (_ADD_TERM, terms)):
        if values:
            connection.execute(statement, values)
