"""The team: its members, who has voted on what, and messages that go to its channel too."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_KEPT = "token, ask, status, failed_at, tries, reached, error, due_at, leased_until, claim_count"


def upgrade() -> None:
    with op.batch_alter_table("questions") as questions:
        questions.drop_constraint("posted_has_id")
        questions.create_check_constraint(
            "posted_has_id",
            "agent = 0 OR state = 'failed'"
            " OR (state IN ('open', 'closed', 'expired')) = (service_id IS NOT NULL)",
        )
        questions.create_check_constraint(
            "private_is_never_posted", "agent <> 0 OR (due_at IS NULL AND service_id IS NULL)"
        )
    op.create_table(
        "members",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("token_hash", sa.Text, nullable=False, unique=True),
        sa.Column("removed", sa.Boolean, nullable=False),
    )
    to_question = sa.ForeignKey("questions.number", ondelete="CASCADE")
    op.create_table(
        "votes",
        sa.Column("question", SERIAL, to_question, primary_key=True),
        sa.Column("member", sa.Integer, sa.ForeignKey("members.number"), primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Index("votes_by_member", "member", "at"),
    )
    _widen_the_outbox()


def _widen_the_outbox() -> None:
    op.create_table(
        "messages",
        sa.Column("token", sa.Text, primary_key=True),
        sa.Column("ask", SERIAL, sa.ForeignKey("asks.number", ondelete="CASCADE"), nullable=False),
        sa.Column("recipient", sa.Text, nullable=False),
        sa.Column("others", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("failed_at", sa.Double),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("reached", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("due_at", sa.Double),
        sa.Column("leased_until", sa.Double),
        sa.Column("claim_count", sa.Integer, nullable=False),
        sa.CheckConstraint("(status = 'pending') = (due_at IS NOT NULL)", name="pending_is_due"),
        sa.Index("messages_by_ask", "ask", "recipient", unique=True),
    )
    op.execute(
        f"INSERT INTO messages (recipient, others, {_KEPT})"
        f" SELECT 'owner', 0, {_KEPT} FROM owner_messages"
    )
    op.drop_table("owner_messages")
    for name, column in (("due", "due_at"), ("failed", "failed_at")):
        op.execute(
            f"CREATE INDEX messages_{name} ON messages ({column}) WHERE {column} IS NOT NULL"
        )
