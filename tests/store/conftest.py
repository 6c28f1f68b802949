"""One suite for both databases."""

import pytest

from worker.db import schema
from worker.db.database import Database


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return (
        request.getfixturevalue("database_url")
        .replace("postgresql:", "postgres:")
        .replace("postgres:", "postgresql+psycopg:", 1)
    )


@pytest.fixture
def db(url):
    database = Database(url)
    schema.migrate(database)
    yield database
    database.close()
