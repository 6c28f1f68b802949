"""Messages to the owner, each with the token of its link."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "owner_messages",
        sa.Column(
            "ask",
            sa.BigInteger().with_variant(sa.Integer, "sqlite"),
            sa.ForeignKey("asks.number", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("token", sa.Text(), nullable=False, unique=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("claimed_at", sa.Double()),
        sa.Column("failed_at", sa.Double()),
        sa.Column("claim_count", sa.Integer(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("reached", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.CheckConstraint("(status = 'pending') = (due_at IS NOT NULL)", name="pending_is_due"),
    )
    for name, column in (("owner_messages_due", "due_at"), ("owner_messages_failed", "failed_at")):
        only = sa.text(f"{column} IS NOT NULL")
        op.create_index(name, "owner_messages", [column], sqlite_where=only, postgresql_where=only)
