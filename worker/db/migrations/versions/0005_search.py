"""The tables for search and recall, and what stored asks need to be found, shared and masked."""

import logging
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from worker.db.migrations import released
from worker.db.migrations.released import StoredFields, StoredResponse, StoredResult, question_key
from worker.history import ranking, search
from worker.history.terms import hashed

revision = "0005"
down_revision = "0004"

log = logging.getLogger("worker.db.migrations")

BATCH = 200

_RESPONSES = TypeAdapter(list[StoredResponse])
_NEXT_BATCH = sa.text(
    "SELECT number, caller, id, fields, status, question_id, responses, result"
    f" FROM asks WHERE number > :after ORDER BY number LIMIT {BATCH}"
)
_ADD_TEXT = sa.text("INSERT INTO ask_texts VALUES (:ask, :ids, :text)")
_ADD_TERM = sa.text("INSERT INTO ask_terms VALUES (:caller, :term, :ask, :question, :size)")
_FILL = sa.text(
    "UPDATE asks SET question_key = :key, text_warnings = :warnings WHERE number = :ask"
)


def upgrade() -> None:
    op.create_table(
        "ask_texts",
        _ask_column(),
        sa.Column("ids", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("ask"),
    )
    op.create_table(
        "ask_terms",
        sa.Column("caller", sa.Integer(), nullable=False),
        sa.Column("term", sa.BigInteger(), nullable=False),
        _ask_column(),
        sa.Column("question", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("caller", "term", "ask", postgresql_include=["question", "size"]),
        sqlite_with_rowid=False,
    )
    connection, after = op.get_bind(), 0
    total, done = connection.scalar(sa.text("SELECT count(*) FROM asks")), 0
    while rows := connection.execute(_NEXT_BATCH, {"after": after}).all():
        _index(connection, rows)
        after, before, done = rows[-1].number, done, done + len(rows)
        if total > len(rows) and 10 * done // total > 10 * before // total:
            log.info("upgrading: %d of %d asks are indexed", done, total)
    op.create_index("ask_terms_by_ask", "ask_terms", ["ask"])


def _ask_column() -> sa.Column[int]:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    to_ask = sa.ForeignKey("asks.number", ondelete="CASCADE")
    return sa.Column("ask", serial, to_ask, nullable=False)


def _index(connection: sa.Connection, rows: Sequence[sa.Row[*tuple[Any, ...]]]) -> None:
    texts, terms, filled = [], [], []
    for row in rows:
        try:
            stored = StoredFields.model_validate_json(row.fields)
            responses = _RESPONSES.validate_json(row.responses)
            result = StoredResult.model_validate_json(row.result) if row.result else None
        except ValidationError:
            log.error("%s: its row cannot be read, so no search will find it", row.id)
            continue
        ask, fields = {"ask": row.number}, stored.for_today()
        said = [*(each.answer for each in responses), *(result.owners_words if result else ())]
        ids = search.searched_ids(row.id, row.question_id)
        texts.append(ask | {"ids": ids, "text": search.searched_text(fields, said)})
        if result and (responses or result.owner):
            found = ranking.ask_terms(fields)
            same = ask | {"caller": row.caller, "question": hashed(row.id), "size": len(found)}
            terms += [same | {"term": hashed(term)} for term in found]
        warnings = released.warnings(fields) if row.status == "queued" else []
        warned = to_json(warnings).decode() if warnings else None
        filled.append(ask | {"key": question_key(row.caller, stored), "warnings": warned})
    for statement, values in ((_ADD_TEXT, texts), (_ADD_TERM, terms), (_FILL, filled)):
        if values:
            connection.execute(statement, values)
