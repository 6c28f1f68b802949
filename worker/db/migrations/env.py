"""Run by Alembic, inside the transaction that `worker.db.schema.migrate` has opened."""

from alembic import context

from worker.db.schema import VERSION_TABLE
from worker.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
)
context.run_migrations()
