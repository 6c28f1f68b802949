"""The migration that indexes the first release's asks."""

import json
from contextlib import closing

import pytest
from sqlalchemy import select

from tests.store.actions import UNLIMITED
from tests.upgrade.restoring import new_database, restore
from tests.upgrade.test_from_0001 import released_rows
from worker.asks.sharing import question_key
from worker.callers.keys import KEYLESS
from worker.db import schema
from worker.db.database import Database
from worker.db.tables import questions
from worker.memory import listing, recall


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path_factory):
    url = new_database(request, tmp_path_factory).replace("ql:", "ql+psycopg:")
    with closing(Database(url)) as database:
        yield database


def test_stored_asks_are_indexed_keyed_and_warned_of_past_a_damaged_row(db, caplog):
    rows = released_rows("http://receiver.invalid")
    stored = {row["idempotency_key"]: row for table, row in rows if table == "asks"}
    for state in ("queued", "open"):
        fields = json.loads(stored[state]["fields"]) | {"prompt": "Card 4111 1111 1111 1111?"}
        stored[state]["fields"] = json.dumps(fields)
    delivered = stored["delivered"]
    copies = [
        delivered | {"number": n, "id": f"ask_{n}", "idempotency_key": None}
        for n in range(100, 350)
    ]
    copies[0]["fields"], copies[1]["responses"] = '{"prompt": "cut sh', "7"
    restore(db, rows + [("asks", copy) for copy in copies])

    schema.migrate(db)

    assert "ask_100: its row cannot be read" in caplog.text
    assert recall.similar(db, KEYLESS, "delivering", 1)[0].id == "ask_349"
    found = listing.page(db, KEYLESS, UNLIMITED, limit=5, search="4111 card").asks
    warned = {ask.idempotency_key: [each.code for each in ask.warnings] for ask in found}
    assert warned == {"queued": ["MASKED"], "open": []}
    with db.read() as connection:
        keys = dict(connection.execute(select(questions.c.asked_by, questions.c.key)).all())
    unshared = {"ask_100", "ask_101", stored["queued"]["id"]}
    assert {ask_id for ask_id, key in keys.items() if not key} == unshared
    assert (
        listing.state(db, KEYLESS, stored["queued"]["id"]).question.body.prompt == "Card [removed]?"
    )
    assert keys["ask_349"] == question_key(0, listing.state(db, KEYLESS, "ask_349").fields)
