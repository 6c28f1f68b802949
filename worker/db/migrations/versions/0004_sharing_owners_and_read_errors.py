"""Shared questions, waiting for the owner, failed reads, warnings and callback headers."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    texts = (
        "question_key",
        "callback_headers",
        "read_error",
        "text_warnings",
        "reused_from",
        "posted_options",
        "ending",
    )
    for name in texts:
        op.add_column("asks", sa.Column(name, sa.Text()))
    op.add_column("asks", sa.Column("local", sa.Boolean()))
    op.add_column("asks", sa.Column("owner_until", sa.Double()))
    op.create_index("asks_by_question", "asks", ["question_key", "reused_from", "number"])
    for name, column in (("asks_sharing", "reused_from"), ("asks_with_owner", "owner_until")):
        only = sa.text(f"{column} IS NOT NULL")
        op.create_index(name, "asks", [column], sqlite_where=only, postgresql_where=only)
