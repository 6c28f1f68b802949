"""Run by Alembic, inside the transaction that `worker.store.schema.migrate` has opened."""

from alembic import context

from worker.store.schema import VERSION_TABLE
from worker.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
)
context.run_migrations()
