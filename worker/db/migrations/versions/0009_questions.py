"""A row for each question, which takes over from its asks all that concerns the service.

Until now, each ask that shared a question had a copy of its facts, which stopped changing when the
ask came to rest. So asks with work left get one question, and the others keep the facts they have.
"""

import base64
import json
import logging
import math
import secrets
import time
import unicodedata
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic import BaseModel, Json

from worker.db.migrations import released
from worker.db.migrations.released import StoredFields, StoredReason, StoredResponse, StoredResult

revision = "0009"
down_revision = "0008"

log = logging.getLogger("worker.db.migrations")

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Row = dict[str, Any]

_OLD_INDEXES = """by_caller_status by_status in_line held unheld retrying by_turn due claimed
    still_open by_question"""
_OLD_COLUMNS = """agent decide_by turn jumped step question_key status question_id submitted_at
    closed_at responses response_times received next_step due_at claimed_at open_until held_at
    post_by place_until failed_submits uncertain_submits give_up_at reads late_reads last_read_at
    last_seen_at misses read_error reused_from posted_options ending"""
_KEPT = """number caller agent created_at failed_submits uncertain_submits submitted_at closed_at
    responses response_times received reads late_reads misses read_error"""
_FACTS = "votes failed held_at failed_submits uncertain_submits closed_at last_seen_at read_error"
_DAMAGED = '{"code": "DAMAGED", "message": "its row could not be read at an upgrade"}'

_NEXT_BATCH = sa.text(
    "SELECT number, coalesce(reused_from, id) AS poster, question FROM asks"
    " WHERE number > :after ORDER BY number LIMIT 500"
)
_OF_POSTERS = sa.text(
    "SELECT * FROM asks WHERE id IN :ids AND reused_from IS NULL"
    " UNION ALL SELECT * FROM asks WHERE reused_from IN :ids ORDER BY number"
).bindparams(sa.bindparam("ids", expanding=True))
_LINK = sa.text(
    "UPDATE asks SET question = :question, option_order = :option_order, state = :state,"
    " settle_by = :settle_by, error = :error, text_warnings = :text_warnings WHERE number = :number"
)


class _JsonColumns(BaseModel):
    fields: Json[StoredFields]
    responses: Json[list[StoredResponse]]
    response_times: Json[list[float]] | None
    posted_options: Json[list[str]] | None
    text_warnings: Json[list[StoredReason]] | None
    result: Json[StoredResult] | None
    revised_result: Json[StoredResult] | None
    error: Json[StoredReason] | None
    read_error: Json[StoredReason] | None


def upgrade() -> None:
    for name in _OLD_INDEXES.split():
        op.drop_index(f"asks_{name}")
    for name, kind in (("question", SERIAL), ("option_order", sa.Text()), ("state", sa.Text())):
        op.add_column("asks", sa.Column(name, kind))
    _fill(_create_questions())
    op.drop_index("asks_sharing")
    _narrow_asks()
    _index_questions()
    _alter_the_rest()


def _fill(questions: sa.Table) -> None:
    connection, after, done = op.get_bind(), 0, 0
    total = connection.scalar(sa.text("SELECT count(*) FROM asks"))
    blank = dict.fromkeys(questions.c.keys())
    while batch := connection.execute(_NEXT_BATCH, {"after": after}).all():
        if ids := list({row.poster for row in batch if row.question is None}):
            asks = [
                _read(dict(row)) for row in connection.execute(_OF_POSTERS, {"ids": ids}).mappings()
            ]
            made = [blank | question for question in _questions(asks)]
            connection.execute(questions.insert(), made)
            connection.execute(_LINK, [_linked(ask) for ask in asks])
        after, before, done = batch[-1].number, done, done + len(batch)
        if total > len(batch) and 10 * done // total > 10 * before // total:
            log.info("upgrading: %d of %d asks have their question", done, total)
    if connection.dialect.name == "postgresql":
        op.execute("SELECT setval('questions_number_seq', max(number)) FROM questions")


def _read(ask: Row) -> Row:
    """The row, and what follows from it. `given` is its fields, or None if it is damaged."""
    watched = ask["next_step"] and ask["status"] in ("consensus", "expired")
    ask["posting"] = ask["next_step"] == "submit" and ask["claimed_at"] and not ask["question_id"]
    ask["live"] = bool(ask["result"] is None or watched or ask["posting"])
    ask["failed"] = "failed" in (ask["status"], ask["ending"])
    ask["poster"], ask["order"] = ask["reused_from"] or ask["id"], []
    try:
        stored = _JsonColumns.model_validate(ask)
        order = _order(stored.fields, stored.posted_options)
        votes = tuple(
            (order.index(it.selected_option or 0) if order else it.answer, it.confidence)
            for it in stored.responses
        )
    except ValueError:
        log.error("%s: its row cannot be read, so it will not be posted or read", ask["id"])
        return ask | {"given": None}
    return ask | {"given": stored.fields, "order": order, "votes": votes}


def _order(fields: StoredFields, posted: list[str] | None) -> list[int]:
    """For each posted option, the index of the ask's own, which may differ in case or spacing."""
    own = fields.options or []
    if not posted or posted == own:
        return list(range(len(own)))
    alike = [_folded(option) for option in own]
    return [own.index(it) if it in own else alike.index(_folded(it)) for it in posted]


def _folded(text: str) -> list[str]:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold()).split()


def _questions(asks: list[Row]) -> list[Row]:
    groups = defaultdict(list)
    for ask in asks:
        facts = None if ask["live"] else tuple(map(ask.get, _FACTS.split()))
        # The id of a deleted poster can have been given to an ask with another question.
        shared = ask["poster"], ask["question_id"], ask["question_key"], facts
        groups[shared if ask["given"] else ask["id"]].append(ask)
    questions, posted = [], set()
    for group in sorted(groups.values(), key=lambda it: max(map(_progress, it)), reverse=True):
        questions.append(question := _question(group))
        if question["service_id"] and (question["asked_by"], question["service_id"]) in posted:
            # Only the furthest on of a question's copies is shared, and counts against the limits.
            question |= {"key": None, "started_at": None, "expires_at": None}
        posted.add((question["asked_by"], question["service_id"]))
    return questions


def _progress(ask: Row) -> tuple[bool, bool, bool, int, int]:
    wanted = ask["given"].min_responses if ask["given"] else 0
    return wanted > 0, ask["live"], bool(ask["next_step"]), ask["received"], wanted


def _question(asks: list[Row]) -> Row:
    """The one question of these asks. It takes the number of the one that knows most of it."""
    lead = max(asks, key=_progress)
    for ask in asks:
        ask["question"] = lead["number"]
    question = {name: lead[name] for name in _KEPT.split()} | {
        "asked_by": lead["poster"],
        "idempotency_key": lead["poster"],
        "service_id": lead["question_id"],
        "started_at": lead["held_at"] or lead["submitted_at"],
        "expires_at": lead["open_until"] or lead["expires_at"],
        "read_at": lead["last_read_at"],
        "seen_at": lead["last_seen_at"],
        "claim_count": 0,
        "responses_needed": 1,
    }
    if not lead["given"]:
        return question | {"state": "failed", "body": "{}", "submit_error": _DAMAGED}
    question |= _words(asks, lead) | (_posted if lead["question_id"] else _unposted)(asks, lead)
    nearest = min(
        (_decide_by(it) for it in asks if _state(it) in ("queued", "open")), default=math.inf
    )
    return question | {"decide_by": nearest if nearest < math.inf else None}


def _words(asks: list[Row], lead: Row) -> Row:
    """What is posted and what came back, with the options in the order that the service has."""
    author = next((ask for ask in asks if not ask["reused_from"]), lead)
    given = shown = author["given"].for_today()
    # What release 0.1 posted went out as it was.
    if not lead["question_id"] or '"MASKED"' in (author["text_warnings"] or ""):
        shown = released.public(given)
    if not lead["question_id"]:
        for ask in asks:
            ask["order"] = _order(ask["given"], given.options)
    options = [shown.options[index] for index in author["order"]]
    body = shown.model_dump(include={"prompt", "type", "audience"}) | {
        "options": options or None,
        "min_responses": max(ask["given"].min_responses for ask in asks),
        "timeout_seconds": given.timeout_seconds,
    }
    votes = [
        {"selected_option": said, "answer": options[said], "confidence": confidence}
        if options
        else {"answer": said, "confidence": confidence}
        for said, confidence in lead["votes"]
    ]
    return {
        "body": json.dumps(body, ensure_ascii=False),
        "responses": json.dumps(votes, ensure_ascii=False),
        # The old key was made from the text before masking.
        "key": author["question_key"] if shown == given else None,
    }


def _unposted(asks: list[Row], lead: Row) -> Row:
    queued = [ask for ask in asks if ask["status"] == "queued"]
    if not queued and not lead["posting"]:
        failed = all(ask["failed"] for ask in asks)
        return {"state": "failed" if failed else "dropped", "submit_error": lead["error"]}
    first = lead if lead["posting"] else max(queued, key=_progress)
    last_calls = [min(ask["post_by"] or math.inf, ask["settle_by"]) for ask in queued]
    return {
        "state": "posting" if first["posting"] else "queued",
        "turn": first["turn"] or 0,
        "due_at": first["claimed_at"] or first["due_at"],
        "leased_until": first["due_at"] if first["posting"] else None,
        "post_by": max(last_calls, default=None),
        "failing_since": first["give_up_at"]
        and first["give_up_at"] - first["given"].timeout_seconds,
        "submit_error": first["error"],
    }


def _posted(asks: list[Row], lead: Row) -> Row:
    if lead["open_until"] is None:
        return {
            "state": "closed" if lead["closed_at"] else "failed" if lead["failed"] else "expired"
        }
    live, waiting = [it for it in asks if it["live"]], [it for it in asks if it["result"] is None]
    deadlines = [it["owner_until"] or min(_decide_by(it), it["expires_at"]) for it in waiting]
    return {
        "state": "open",
        "due_at": min((ask["claimed_at"] or ask["due_at"] for ask in live), default=None),
        "late_reads": min(ask["late_reads"] for ask in asks),
        "last_read_due": min(deadlines, default=None),
        "place_until": max(filter(None, (ask["place_until"] for ask in waiting)), default=None),
    }


def _decide_by(ask: Row) -> float:
    seconds = ask["given"].decide_within_seconds or math.inf
    return float(ask["created_at"] + seconds - (ask["given"].ask_owner_seconds or 0))


def _state(ask: Row) -> str:
    return "with_owner" if ask["owner_until"] else str(ask["status"])


def _linked(ask: Row) -> Row:
    if ask["given"] and ask["status"] == "queued":
        warnings = [each.model_dump() for each in released.warnings(ask["given"].for_today())]
        ask["text_warnings"] = json.dumps(warnings) if warnings else None
    return ask | {
        "state": _state(ask),
        "option_order": None if ask["order"] == sorted(ask["order"]) else json.dumps(ask["order"]),
        # The first sweep judges it, and works out its question's schedule afresh.
        "settle_by": 0 if ask["result"] is None else None,
        "error": ask["error"] if ask["failed"] else None,
    }


def _columns(kind: Any, names: str, nullable: bool = True) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]


def _create_questions() -> sa.Table:
    return op.create_table(
        "questions",
        sa.Column("number", SERIAL, primary_key=True),
        *_columns(sa.Integer, "caller agent claim_count failed_submits uncertain_submits", False),
        *_columns(sa.Integer, "received reads late_reads misses responses_needed", False),
        *_columns(sa.Double, "created_at", False),
        *_columns(sa.BigInteger, "turn"),
        *_columns(sa.Double, "due_at leased_until erased_at started_at failing_since submitted_at"),
        *_columns(sa.Double, "expires_at closed_at read_at seen_at"),
        *_columns(sa.Double, "decide_by post_by place_until last_read_due"),
        *_columns(sa.Text, "state asked_by idempotency_key body responses", False),
        *_columns(sa.Text, "key service_id submit_error read_error response_times"),
        sa.CheckConstraint(
            "state IN ('queued', 'posting', 'open', 'closed', 'expired', 'failed', 'dropped')",
            name="question_states",
        ),
        sa.CheckConstraint(
            "state = 'failed'"
            " OR (state IN ('open', 'closed', 'expired')) = (service_id IS NOT NULL)",
            name="posted_has_id",
        ),
        sa.CheckConstraint(
            "(state IN ('queued', 'posting')) = (turn IS NOT NULL)"
            " AND (turn IS NULL OR due_at IS NOT NULL)",
            name="unposted_is_in_line",
        ),
    )


def _index_questions() -> None:
    for name, columns, where in (
        ("in_line", "agent turn number", "turn IS NOT NULL"),
        ("not_held", "agent turn", "turn IS NOT NULL AND started_at IS NULL"),
        ("by_turn", "caller turn", "turn IS NOT NULL"),
        ("by_deadline", "agent decide_by", "decide_by IS NOT NULL"),
        ("due", "state agent due_at", "due_at IS NOT NULL"),
        ("leased", "leased_until", "leased_until IS NOT NULL"),
        ("by_start", "agent started_at", "started_at IS NOT NULL"),
        ("by_expiry", "agent expires_at", "expires_at IS NOT NULL"),
        ("with_a_place", "agent place_until", "place_until IS NOT NULL"),
        ("erased", "erased_at", "erased_at IS NOT NULL"),
    ):
        only: dict[str, Any] = dict.fromkeys(["sqlite_where", "postgresql_where"], sa.text(where))
        op.create_index(f"questions_{name}", "questions", columns.split(), unique=False, **only)
    op.create_index("questions_by_key", "questions", ["key", "number"])
    op.create_index("questions_by_idempotency_key", "questions", ["idempotency_key"])


def _narrow_asks() -> None:
    """Without the old columns, an older release that still runs can neither post nor settle."""
    with op.batch_alter_table("asks") as asks:
        asks.drop_constraint("settled_has_result")
        asks.drop_constraint("unsettled_is_scheduled")
        for name in _OLD_COLUMNS.split():
            asks.drop_column(name)
        asks.alter_column("question", nullable=False)
        asks.alter_column("state", nullable=False)
        asks.create_foreign_key("asks_question_fkey", "questions", ["question"], ["number"])
        for name, condition in {
            "ask_states": "state IN ('queued', 'open', 'with_owner',"
            " 'consensus', 'completed', 'expired', 'failed', 'cancelled')",
            "settled_has_result": "(state IN ('queued', 'open', 'with_owner')) = (result IS NULL)"
            " AND (result IS NULL) = (settled_at IS NULL)",
            "unsettled_is_scheduled": "(result IS NULL) = (settle_by IS NOT NULL)",
            "owner_is_timed": "(state = 'with_owner') = (owner_until IS NOT NULL)",
        }.items():
            asks.create_check_constraint(name, condition)
    op.create_index("asks_by_caller_state", "asks", ["caller", "state", "number"])
    op.create_index("asks_by_state", "asks", ["state", "number"])
    op.create_index("asks_by_question", "asks", ["question", "state"])


def _alter_the_rest() -> None:
    op.add_column("workers", sa.Column("stopped", sa.Boolean, nullable=False, server_default="0"))
    checked = sa.Column("holds_checked_at", sa.Double, nullable=False, server_default="0")
    op.add_column("agents", checked)
    op.execute("UPDATE workers SET stopped = true WHERE name LIKE '%stopped'")
    op.execute(
        "UPDATE agents SET holds_checked_at = (SELECT coalesce(max(seen_at), 0) FROM workers)"
    )
    op.execute("DELETE FROM calls WHERE kind = 'hold'")
    op.execute("ALTER TABLE calls DROP COLUMN out_of_turn")
    op.execute("ALTER TABLE deliveries RENAME COLUMN step TO claim_count")
    for table in ("deliveries", "owner_messages"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN claimed_at TO leased_until")
        # A claim used to move `due_at` to the end of its lease.
        op.execute(f"UPDATE {table} SET leased_until = due_at WHERE leased_until IS NOT NULL")
    # The caller of requests that have no key. A database that was in use has it already.
    keyless = sa.text(
        "INSERT INTO callers (number, name, admin, webhook_secret, retiring_secrets, created_at)"
        " VALUES (0, '', false, :secret, '{}', :now) ON CONFLICT DO NOTHING"
    )
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
    op.execute(keyless.bindparams(secret=secret, now=time.time()))
