"""No clock runs in the queue: an ask that was held, or whose submits failed, has its time back."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    # The first sweep judges these afresh, and so works out until when each may be posted.
    op.execute(
        "UPDATE asks SET settle_by = 0 WHERE state = 'queued' AND question IN"
        " (SELECT number FROM questions WHERE turn IS NOT NULL"
        " AND (started_at IS NOT NULL OR failing_since IS NOT NULL))"
    )
    for name in "not_held", "by_start", "in_line", "by_turn", "with_a_place":
        op.drop_index(f"questions_{name}")
    op.execute("ALTER TABLE agents DROP COLUMN holds_checked_at")
    op.execute("ALTER TABLE questions DROP COLUMN started_at")
    op.execute("ALTER TABLE questions DROP COLUMN failing_since")
    op.execute("ALTER TABLE questions RENAME COLUMN turn TO position")
    op.execute("ALTER TABLE questions RENAME COLUMN place_until TO slot_until")
    for name, columns, column in (
        ("in_queue", "agent, position, number", "position"),
        ("by_position", "caller, position", "position"),
        ("with_a_slot", "agent, slot_until", "slot_until"),
    ):
        op.execute(
            f"CREATE INDEX questions_{name} ON questions ({columns}) WHERE {column} IS NOT NULL"
        )
    op.execute("UPDATE workers SET broker_fault = 'stalled' WHERE broker_fault = 'deaf'")
