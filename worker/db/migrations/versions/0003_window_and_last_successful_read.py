"""The window's columns and indexes, and when a read last succeeded."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("held_at", "post_by", "place_until", "last_seen_at"):
        op.add_column("asks", sa.Column(name, sa.Double()))
    op.add_column("asks", sa.Column("jumped", sa.Boolean()))
    op.add_column("calls", sa.Column("out_of_turn", sa.Boolean()))
    for name, held_at in (("asks_held", "IS NOT NULL"), ("asks_unheld", "IS NULL")):
        only = sa.text(f"turn IS NOT NULL AND held_at {held_at}")
        op.create_index(
            name, "asks", ["agent", "turn", "number"], sqlite_where=only, postgresql_where=only
        )
