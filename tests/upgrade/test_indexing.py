"""The migration that indexes the first release's asks."""

import json
from contextlib import closing

import pytest
from sqlalchemy import select, text

from tests.store.actions import UNLIMITED
from tests.store.test_finding import found, recalled
from tests.upgrade.restoring import new_database, restore, upgrade
from tests.upgrade.test_from_0001 import released_rows
from worker.asks.sharing import question_key
from worker.callers.keys import KEYLESS
from worker.db import schema
from worker.db.database import Database
from worker.db.tables import questions
from worker.history import listing, recall
from worker.history.terms import hashed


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
    cards = listing.page(db, KEYLESS, UNLIMITED, 5, listing.Filter(search="4111 card")).asks
    warned = {ask.idempotency_key: [each.code for each in ask.warnings] for ask in cards}
    assert warned == {"queued": ["MASKED"], "open": []}
    with db.read() as connection:
        keys = dict(connection.execute(select(questions.c.asked_by, questions.c.key)).all())
    unshared = {"ask_100", "ask_101", stored["queued"]["id"]}
    assert {ask_id for ask_id, key in keys.items() if not key} == unshared
    assert (
        listing.state(db, KEYLESS, stored["queued"]["id"]).question.body.prompt == "Card [removed]?"
    )
    assert keys["ask_349"] == question_key(0, listing.state(db, KEYLESS, "ask_349").fields)


def test_what_the_second_release_indexed_is_folded_again_without_its_made_up_keys(db):
    rows, key = released_rows("http://receiver.invalid"), f"console-{'42' * 12}"
    ask = next(row for _, row in rows if row.get("idempotency_key") == "delivered")
    fields = json.loads(ask["fields"]) | {"prompt": "Łódź?", "idempotency_key": key}
    ask |= {"fields": json.dumps(fields), "idempotency_key": key}
    restore(db, rows)
    with db.write() as connection:
        upgrade(connection, "0008")
        given = {"ask": ask["number"], "text": f"łodz?\n{key}", "term": hashed("łodz")}
        for change in (
            "UPDATE ask_texts SET text = :text WHERE ask = :ask",
            "DELETE FROM ask_terms WHERE ask = :ask",
            "INSERT INTO ask_terms VALUES (0, :term, :ask, 1, 1)",
        ):
            connection.execute(text(change), given)

    schema.migrate(db)

    assert found(db, "lodz") == recalled(db, "lodz") == found(db, key) == [ask["id"]]
    assert found(db, "lodz 42") == []


def test_stored_asks_lose_their_passwords_gain_new_terms_and_join_their_runoffs(db):
    rows = released_rows("http://receiver.invalid")
    first = next(row for _, row in rows if row.get("idempotency_key") == "delivered")
    written = {
        "prompt": "Port getUserName to C++?",
        "callback_url": "http://me:swordfish@a.invalid",
    }
    first["fields"] = json.dumps(json.loads(first["fields"]) | written)
    second = first | {"number": 100, "id": "ask_100", "idempotency_key": None}
    restore(db, [*rows, ("asks", second)])
    with db.write() as connection:
        upgrade(connection, "0008")
        fields = json.dumps(json.loads(first["fields"]) | {"runoff_of": first["id"]})
        for change in (
            "UPDATE asks SET fields = :fields WHERE number = 100",
            "UPDATE ask_texts SET text = text || ' swordfish'",
            "UPDATE ask_terms SET term = term / 2",
        ):
            connection.execute(text(change), {"fields": fields})

    schema.migrate(db)

    assert (found(db, "swordfish"), found(db, "me@a.invalid")) == ([], ["ask_100", first["id"]])
    assert recalled(db, "user") == recalled(db, "C++") == ["ask_100"]
    assert listing.state(db, KEYLESS, first["id"]).runoff == "ask_100"
