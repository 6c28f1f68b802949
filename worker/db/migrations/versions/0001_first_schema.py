"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _partial_index(
    name: str, table: str, columns: list[str], where: str, unique: bool = False
) -> None:
    only = sa.text(where)
    op.create_index(name, table, columns, unique=unique, sqlite_where=only, postgresql_where=only)


def upgrade() -> None:
    op.create_table(
        "agents",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("submit_failures", sa.Integer(), nullable=False),
        sa.Column("submits_paused_until", sa.Double(), nullable=False),
        sa.Column("submits_paused_why", sa.Text(), nullable=False),
        sa.Column("throttled_reads", sa.Integer(), nullable=False),
        sa.Column("reads_paused_until", sa.Double(), nullable=False),
        sa.Column("reads_paused_why", sa.Text(), nullable=False),
        sa.Column("reads_paid_until", sa.Double(), nullable=False),
        sa.Column("submit_errors", sa.BigInteger(), nullable=False),
        sa.Column("read_errors", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("agent_id"),
    )
    op.create_table(
        "asks",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("caller", sa.Integer(), nullable=False),
        sa.Column("agent", sa.Integer(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("decide_by", sa.Double(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=True),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("fields", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("question_id", sa.Text(), nullable=True),
        sa.Column("submitted_at", sa.Double(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("settled_at", sa.Double(), nullable=True),
        sa.Column("closed_at", sa.Double(), nullable=True),
        sa.Column("responses", sa.Text(), nullable=False),
        sa.Column("received", sa.Integer(), nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("revised_result", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("next_step", sa.Text(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("claimed_at", sa.Double(), nullable=True),
        sa.Column("settle_by", sa.Double(), nullable=True),
        sa.Column("open_until", sa.Double(), nullable=True),
        sa.Column("failed_submits", sa.Integer(), nullable=False),
        sa.Column("uncertain_submits", sa.Integer(), nullable=False),
        sa.Column("give_up_at", sa.Double(), nullable=True),
        sa.Column("reads", sa.Integer(), nullable=False),
        sa.Column("late_reads", sa.Integer(), nullable=False),
        sa.Column("last_read_at", sa.Double(), nullable=True),
        sa.Column("misses", sa.Integer(), nullable=False),
        sa.CheckConstraint(
            "(status IN ('queued', 'open')) = (result IS NULL)"
            " AND (result IS NULL) = (settled_at IS NULL)",
            name="settled_has_result",
        ),
        sa.CheckConstraint(
            "result IS NOT NULL OR (due_at IS NOT NULL AND settle_by IS NOT NULL)",
            name="unsettled_is_scheduled",
        ),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("asks_by_caller", "asks", ["caller", "number"])
    op.create_index("asks_by_caller_status", "asks", ["caller", "status", "number"])
    _partial_index(
        "asks_by_key",
        "asks",
        ["caller", "idempotency_key"],
        unique=True,
        where="idempotency_key IS NOT NULL",
    )
    op.create_index("asks_by_status", "asks", ["status", "number"])
    _partial_index("asks_by_turn", "asks", ["caller", "turn"], where="turn IS NOT NULL")
    _partial_index("asks_claimed", "asks", ["claimed_at"], where="claimed_at IS NOT NULL")
    _partial_index("asks_due", "asks", ["next_step", "agent", "due_at"], where="due_at IS NOT NULL")
    _partial_index(
        "asks_in_line", "asks", ["agent", "decide_by", "turn", "number"], where="turn IS NOT NULL"
    )
    _partial_index("asks_settled", "asks", ["settled_at"], where="settled_at IS NOT NULL")
    _partial_index(
        "asks_still_open", "asks", ["agent", "open_until"], where="open_until IS NOT NULL"
    )
    _partial_index("asks_to_settle", "asks", ["settle_by"], where="settle_by IS NOT NULL")
    op.create_table(
        "calls",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("agent", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("calls_by_time", "calls", ["agent", "kind", "at"])
    op.create_table(
        "relay",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=True),
        sa.Column("feed_position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "callers",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=True),
        sa.Column("admin", sa.Boolean(), nullable=False),
        sa.Column("agent", sa.Integer(), nullable=True),
        sa.Column("webhook_secret", sa.Text(), nullable=False),
        sa.Column("retiring_secrets", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent"],
            ["agents.number"],
        ),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("key_hash"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "events",
        sa.Column("position", SERIAL, autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("ask", SERIAL, nullable=False),
        sa.Column("caller", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.CheckConstraint("(sequence = 1) = (type <> 'ask.revised')", name="settles_once"),
        sa.ForeignKeyConstraint(["ask"], ["asks.number"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("events_by_ask", "events", ["ask", "sequence"], unique=True)
    op.create_index("events_by_caller", "events", ["caller", "position"])
    op.create_table(
        "deliveries",
        sa.Column("event", SERIAL, nullable=False),
        sa.Column("ask_id", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("claimed_at", sa.Double(), nullable=True),
        sa.Column("failed_at", sa.Double(), nullable=True),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Text(), nullable=False),
        sa.CheckConstraint(
            "(status = 'pending') = (due_at IS NOT NULL)", name="pending_is_scheduled"
        ),
        sa.ForeignKeyConstraint(["event"], ["events.position"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("event"),
    )
    _partial_index("deliveries_due", "deliveries", ["due_at"], where="due_at IS NOT NULL")
    _partial_index("deliveries_failed", "deliveries", ["failed_at"], where="failed_at IS NOT NULL")
    op.execute("INSERT INTO relay (id, feed_position) VALUES (1, 0)")
