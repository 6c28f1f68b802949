"""One verdict for each ask, and the owner's answer on the question.

An ask keeps only the verdict that stands. Each earlier one is in an event already, with its note,
and is now that event's `latest`.
"""

import hashlib
import json
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from worker.db.migrations.released import StoredFields, StoredResult, same_answer

revision = "0011"
down_revision = "0010"

log = logging.getLogger("worker.db.migrations")

Row = sa.Row[*tuple[Any, ...]]

_SUMMARIES = {
    "crowd": "The crowd chose the answer.",
    "owner": "The owner gave the answer.",
    "fallback": "Your fallback stands.",
    "none": "There is no verdict.",
}
_OF_AN_ASK = "number, caller, question, fields, option_order, text_warnings, result, revised_result"
_LOGIN = re.compile(r"(?<=://)(?:([^:/?#]*):)?[^/?#]*@")

_SET_ASK = sa.text("UPDATE asks SET verdict = :verdict, follows_owner = :follows WHERE number = :n")
_SET_KEY = sa.text(
    "UPDATE questions SET key = :key, written_options = :options"
    " WHERE number = :n AND key IS NOT NULL AND answered_at IS NULL"
)
_SET_ANSWER = sa.text(
    "UPDATE questions SET key = :key, written_options = :options, owners_verdict = :verdict,"
    " answered_at = :at WHERE number = :n AND coalesce(answered_at, 0) <= :at"
)
_SET_BODY = sa.text("UPDATE events SET body = :body WHERE position = :n")


def upgrade() -> None:
    op.add_column("asks", sa.Column("verdict", sa.Text))
    op.add_column(
        "asks", sa.Column("follows_owner", sa.Boolean, nullable=False, server_default="1")
    )
    op.add_column("questions", sa.Column("written_options", sa.Text))
    op.add_column("questions", sa.Column("owners_verdict", sa.Text))
    op.add_column("questions", sa.Column("answered_at", sa.Double))
    for rows in _batches("asks", "number", _OF_AN_ASK):
        _convert_asks(rows)
    for rows in _batches("events", "position", "position, body"):
        op.get_bind().execute(_SET_BODY, [{"n": n, "body": _event(body)} for n, body in rows])
    with op.batch_alter_table("asks") as asks:
        asks.drop_constraint("settled_has_result")
        asks.drop_constraint("unsettled_is_scheduled")
        asks.drop_column("result")
        asks.drop_column("revised_result")
        asks.create_check_constraint(
            "settled_has_verdict",
            "(state IN ('queued', 'open', 'with_owner')) = (verdict IS NULL)"
            " AND (verdict IS NULL) = (settled_at IS NULL)",
        )
        asks.create_check_constraint(
            "unsettled_is_scheduled", "verdict IS NOT NULL OR settle_by IS NOT NULL"
        )


def _batches(table: str, key: str, columns: str) -> Iterator[Sequence[Row]]:
    """Newest first, so that of the asks that share a question, the first has the last word."""
    where = f"WHERE {key} < :before ORDER BY {key} DESC LIMIT 100"
    query, before, done = sa.text(f"SELECT {columns} FROM {table} {where}"), 2**63 - 1, 0
    while rows := op.get_bind().execute(query, {"before": before}).all():
        yield rows
        before, done = rows[-1][0], done + len(rows)
        if done % 20_000 == 0:
            log.info("upgrading: %d %s have their one verdict", done, table)


def _convert_asks(rows: Sequence[Row]) -> None:
    asks, keys, answers = [], [], []
    for row in rows:
        # What cannot be read is kept as it is, and is still reported as damaged.
        asks.append(ask := {"n": row.number, "verdict": row.revised_result or row.result})
        ask["follows"] = True
        with suppress(ValueError):
            result = ask["verdict"] and StoredResult.model_validate_json(ask["verdict"])
            ask["verdict"] = result and json.dumps(_verdict(result), ensure_ascii=False)
            fields = StoredFields.model_validate_json(row.fields)
            # Asks that differed in what was masked could share a question, and are not equal.
            its_own = (result and result.owner) or '"MASKED"' in (row.text_warnings or "")
            ask["follows"] = fields.owner_role == "backup" and not its_own
            keys.append(question := _question(row, fields))
            if result and result.owner:
                at = result.owner.answered_at.timestamp()
                answers.append(question | {"verdict": ask["verdict"], "at": at})
    for statement, values in ((_SET_ASK, asks), (_SET_KEY, keys), (_SET_ANSWER, answers)):
        if values:
            op.get_bind().execute(statement, values)


def _verdict(result: StoredResult) -> dict[str, Any]:
    by = "owner" if result.owner else result.source
    return {"answer": result.answer, "by": by, "note": result.owner and result.owner.note}


def _question(row: Row, fields: StoredFields) -> dict[str, Any]:
    """Its key now goes by the words as they were written, in their letter case."""
    options = fields.options or []
    alike = {_spaced(option) for option in options}
    words = _spaced(fields.prompt), sorted(alike if len(alike) == len(options) else options)
    question = [row.caller, "crowd", words]
    order = json.loads(row.option_order or "null") or range(len(options))
    return {
        "n": row.question,
        "key": hashlib.sha256(json.dumps(question).encode()).hexdigest()[:32],
        "options": json.dumps([options[n] for n in order], ensure_ascii=False) if options else None,
    }


def _spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _event(body: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        event = json.loads(body)
        ask = event["data"]
        first, revised = ask.pop("result"), ask.pop("revised_result")
        result = StoredResult.model_validate(revised or first)
        # Release 0.3.0 stored a `latest`, whose words stay.
        ask["latest"] = _latest(StoredFields.model_validate(ask), result) | (
            ask.get("latest") or {}
        )
        ask["latest"]["revision"] = event["sequence"] - 1
        if url := ask["callback_url"]:
            ask["callback_url"] = _LOGIN.sub(lambda it: f"{it[1]}@" if it[1] else "", url, count=1)
        return json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    return body


def _latest(fields: StoredFields, result: StoredResult) -> dict[str, Any]:
    most = max((row.votes for row in result.tally), default=0)
    leaders = [row.answer for row in result.tally if row.votes == most]
    verdict, is_guess = _verdict(result), same_answer(fields, result.answer, fields.fallback)
    return verdict | {
        **result.model_dump(include={"selected_option", "tally", "strength", "probability"}),
        "overruled": bool(fields.fallback) and not is_guess,
        "leader": leaders[0] if most and len(leaders) == 1 else None,
        "summary": _SUMMARIES[verdict["by"]],
    }
