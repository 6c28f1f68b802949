"""A process of an earlier release that is still running after `migrate` does nothing more."""

import time
from contextlib import closing

import pytest
from sqlalchemy import select

from tests.durability.helpers import AGREED, fields
from tests.harness import Reply, eventually
from tests.upgrade.releases import released_relay
from worker.db import schema, tables
from worker.db.database import Database


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("release", ["0.1", "0.2.0"])
def test_it_posts_settles_and_accepts_nothing(release, kind, request, service, start, tmp_path):
    url = (
        f"sqlite:///{tmp_path}/old.db"
        if kind == "sqlite"
        else request.getfixturevalue("database_url")
    )
    old = start(released_relay(release, service, tmp_path, DATABASE_URL=url))
    out = old.opened(old.ask(**fields(service))["id"])
    unposted = old.ask(**fields(service, post=[Reply(503)]))
    old.until(unposted["id"], lambda ask: ask["waiting_for"]["code"] in ("RETRY", "PAUSED"))

    with closing(Database(url.replace("ql:", "ql+psycopg:"))) as db:
        schema.migrate(db)
        logged = len(old.log)
        eventually(lambda: "does not exist" in old.log[logged:] or "no such" in old.log[logged:])
        service.on_post(unposted["prompt"])
        service.answer(out["prompt"], *AGREED)
        calls = len(service.calls)
        time.sleep(2)  # Its retry and its next read both fall due meanwhile.
        assert old.http.post("/v1/asks", json={"prompt": "Anybody there?"}).is_server_error
        assert old.http.post(f"/v1/asks/{out['id']}/cancel").is_server_error
        assert service.calls[calls:] == []
        with db.read() as connection:
            assert sorted(connection.scalars(select(tables.asks.c.state))) == ["open", "queued"]
