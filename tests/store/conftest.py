"""One suite for both databases. Each test gets a copy of one that was migrated once."""

import shutil
from contextlib import closing

import pytest

from worker.db import schema
from worker.db.database import Database

DATABASES = ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)]


def with_driver(url):
    return url.replace("postgresql:", "postgresql+psycopg:", 1)


@pytest.fixture(scope="session", params=DATABASES)
def template(request, tmp_path_factory):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('template')}/store.db"
    else:
        url = with_driver(request.getfixturevalue("postgres").new_database())
    with closing(Database(url)) as database:
        schema.migrate(database)
    return database.engine.url


@pytest.fixture
def url(template, request, tmp_path):
    if template.get_backend_name() == "sqlite":
        yield f"sqlite:///{shutil.copy(template.database, tmp_path)}"
        return
    postgres = request.getfixturevalue("postgres")
    copy = postgres.new_database(f"TEMPLATE {template.database}")
    yield with_driver(copy)
    # Its files are quicker to delete now, before they have reached the disk.
    postgres.execute(f"DROP DATABASE {copy.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(params=DATABASES)
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return with_driver(request.getfixturevalue("database_url"))


@pytest.fixture
def db(url):
    with closing(Database(url)) as database:
        yield database
