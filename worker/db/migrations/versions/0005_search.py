"""The tables for search and recall, and what stored asks need to be found, shared and masked."""

import logging
from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from alembic import op
from pydantic import TypeAdapter, ValidationError

from askrelay.models import AskFields, Reason, Response, Result
from worker.asks.ask import AskState
from worker.asks.sharing import question_key
from worker.db.rows import AnyRow
from worker.memory import indexing
from worker.privacy import masking

revision = "0005"
down_revision = "0004"

log = logging.getLogger(__name__)

BATCH = 200

_RESPONSES, _REASONS = TypeAdapter(list[Response]), TypeAdapter(list[Reason])
_NEXT_BATCH = sa.text(
    "SELECT number, caller, id, fields, created_at, status, question_id, responses, result"
    f" FROM asks WHERE number > :after ORDER BY number LIMIT {BATCH}"
)
_FILL = sa.text(
    "UPDATE asks SET question_key = :key, text_warnings = :warnings WHERE number = :number"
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
    while rows := connection.execute(_NEXT_BATCH, {"after": after}).all():
        if stored := list(_readable(rows)):
            indexing.add(connection, [ask for _, ask in stored])
            connection.execute(_FILL, [_filled(row, ask) for row, ask in stored])
        after = rows[-1].number
    op.create_index("ask_terms_by_ask", "ask_terms", ["ask"])


def _ask_column() -> sa.Column[int]:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    to_ask = sa.ForeignKey("asks.number", ondelete="CASCADE")
    return sa.Column("ask", serial, to_ask, nullable=False)


def _readable(rows: Sequence[AnyRow]) -> Iterator[tuple[AnyRow, AskState]]:
    """Only as much of each ask as is indexed: later migrations add to the rest."""
    for row in rows:
        try:
            fields = AskFields.model_validate_json(row.fields)
            responses = _RESPONSES.validate_json(row.responses)
            result = Result.model_validate_json(row.result) if row.result else None
        except ValidationError:
            log.error("%s: its row cannot be read, so no search will find it", row.id)
            continue
        known = {"question_id": row.question_id, "responses": responses, "result": result}
        yield row, AskState(row.id, fields, row.created_at, row.status, **known)


def _filled(row: AnyRow, ask: AskState) -> dict[str, object]:
    warnings = masking.warnings(ask.fields) if ask.status == "queued" else []
    return {
        "number": row.number,
        "key": question_key(row.caller, ask.fields),
        "warnings": _REASONS.dump_json(warnings).decode() if warnings else None,
    }
