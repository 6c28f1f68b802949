"""Why a worker bypasses the broker, and the HTTP status behind each pause."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("workers", sa.Column("broker_fault", sa.Text()))
    for kind in ("submits", "reads"):
        op.add_column("agents", sa.Column(f"{kind}_paused_status", sa.Integer()))
        # Schema 0001 kept the status only in the message.
        for status in (401, 403, 429):
            op.execute(
                f"UPDATE agents SET {kind}_paused_status = {status}"
                f" WHERE {kind}_paused_why LIKE 'the service answered {status}%'"
            )
