import shutil
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from tests.harness.browser import browser, page
from worker.callers import keys
from worker.db import schema
from worker.db.database import Database
from worker.limits import agents
from worker.ops.server import listen_on, serve_in_thread
from worker.relay import Relay
from worker.settings import Settings
from worker.web.app import create_app
from worker.web.context import Context

__all__ = ["browser", "page"]


class Api(httpx.Client):
    """A client of the web app, which is served from this process with no worker behind it."""

    def __init__(self, url, context):
        super().__init__(base_url=url, timeout=70, trust_env=False, verify=False)
        self.context, self.db = context, context.db

    def ask(self, headers=None, **fields):
        reply = self.post("/v1/asks", json={"prompt": "Which?", **fields}, headers=headers)
        return reply.raise_for_status().json()["id"]

    def key(self, name, admin=False):
        """The header of a new caller."""
        made = keys.create(self.db, name, admin=admin, agent_id=None)
        return {"Authorization": f"Bearer {made.key}"}


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("migrated") / "relay.db"
    with closing(Database(f"sqlite:///{file}")) as db:
        schema.migrate(db)
    return file


@pytest.fixture
def serve(start, tmp_path, monkeypatch, migrated_file):
    file = shutil.copy(migrated_file, tmp_path)

    def serve(url=f"sqlite:///{file}", **env):
        with monkeypatch.context() as patch:
            patch.setattr("os.environ", {name: str(value) for name, value in env.items()})
            settings = Settings(_env_file=None)
        url, vote_url = (
            url.replace("postgresql:", "postgresql+psycopg:"),
            f"{settings.base_url}/vote",
        )
        db = start(closing(Database(url, simulated=settings.sandbox, vote_url=vote_url)))
        if schema.is_new(db):
            schema.migrate(db)
        schema.stamp(db)
        unsent = SimpleNamespace(send=lambda *_, **__: None)
        context = Context(Relay(settings, db, agents.register(db, "a"), unsent), on_loopback=True)
        address = start(serve_in_thread(create_app(context), listen_on("127.0.0.1", 0)))
        return start(Api(address, context))

    return serve


@pytest.fixture
def api(serve):
    return serve()
