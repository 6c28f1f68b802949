"""An index of the asks that are being retried, and pauses that quote no caller's text."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    only = sa.text("turn IS NOT NULL AND error IS NOT NULL")
    op.create_index("asks_retrying", "asks", ["agent"], sqlite_where=only, postgresql_where=only)
    # The service's own words could quote one caller's prompt to another with the same agent id.
    for kind in ("submits", "reads"):
        op.execute(
            f"UPDATE agents SET {kind}_paused_why = COALESCE("
            f"'the service answered ' || {kind}_paused_status, 'calls to the service were failing')"
            f" WHERE {kind}_paused_why <> ''"
        )
