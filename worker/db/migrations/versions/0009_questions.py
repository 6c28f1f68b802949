"""A row for each question, which takes over from its asks all that concerns the service."""

import base64
import secrets
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

_OLD_INDEXES = """by_caller_status by_status in_line held unheld retrying by_turn due claimed
    still_open by_question sharing"""
_OLD_COLUMNS = """agent decide_by turn jumped step question_key status question_id submitted_at
    closed_at responses response_times received next_step due_at claimed_at open_until held_at
    post_by place_until failed_submits uncertain_submits give_up_at reads late_reads last_read_at
    last_seen_at misses read_error reused_from posted_options ending"""


def upgrade() -> None:
    for name in _OLD_INDEXES.split():
        op.drop_index(f"asks_{name}")
    _create_questions()
    for name, kind in (("question", SERIAL), ("option_order", sa.Text()), ("state", sa.Text())):
        op.add_column("asks", sa.Column(name, kind))
    _narrow_asks()
    _index_questions()
    _alter_the_rest()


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
            "state = 'failed' OR (state IN ('open', 'closed', 'expired')) = (service_id IS NOT NULL)",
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
        only = dict.fromkeys(["sqlite_where", "postgresql_where"], sa.text(where))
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
