"""The work in a database of the first release carries on.

`schema_0001.jsonl` holds every row that release 6c9ed0d had written when it was killed with an ask
in each state. An ask's prompt names its state.
"""

import json
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from tests.durability.helpers import AGREED, OPTIONS, delivered, event_types
from tests.harness import AGENT_ID, Receiver, Relay, Service, eventually
from tests.harness.service import Question
from tests.upgrade.restoring import new_database, restore
from worker.db import tables
from worker.db.database import Database

ROWS = Path(__file__).with_name("schema_0001.jsonl").read_text()


def released_rows(receiver_url):
    """With the times moved, as if the kill had been ten seconds ago."""
    lines = ROWS.replace("http://receiver.invalid", receiver_url).splitlines()
    rows = [(line["table"], line["row"]) for line in map(json.loads, lines)]
    shift = time.time() - 10 - max(row["created_at"] for table, row in rows if table == "asks")

    def moved(value):
        return value + shift if isinstance(value, float) and 1e9 < value < 1e10 else value

    return [(table, {name: moved(value) for name, value in row.items()}) for table, row in rows]


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def upgraded(request, tmp_path_factory):
    url = new_database(request, tmp_path_factory)
    with ExitStack() as stack:
        service, receiver = stack.enter_context(Service()), stack.enter_context(Receiver())
        db = stack.enter_context(closing(Database(url.replace("ql:", "ql+psycopg:"))))
        rows = released_rows(receiver.url)
        restore(db, rows)
        asks = {row["idempotency_key"]: row for table, row in rows if table == "asks"}
        for prompt, row in asks.items():
            if id := row["question_id"]:
                body = {"prompt": prompt, "min_responses": 3}
                service.questions[id] = Question(id, AGENT_ID, body, 0, row["expires_at"])
            service.answer(id or prompt, *AGREED)
        relay = stack.enter_context(Relay(service, DATABASE_URL=url))
        yield SimpleNamespace(relay=relay, service=service, receiver=receiver, asks=asks, db=db)


@pytest.mark.parametrize(
    ("state", "questions", "uncertain"),
    [
        ("queued", 1, 0),
        ("throttled", 1, 0),
        ("being submitted", 1, 1),
        ("open", 0, 0),
        ("being read", 0, 0),
        ("being delivered", 0, 0),
        ("webhook to retry", 0, 0),
    ],
)
def test_unfinished_work_is_finished(upgraded, state, questions, uncertain):
    ask = upgraded.relay.settled(upgraded.asks[state]["id"])
    delivered(upgraded.relay, ask)
    assert upgraded.receiver.event(ask["id"])["data"]["latest"]["answer"] == OPTIONS[1]
    assert event_types(upgraded.relay, ask) == ["ask.consensus"]
    assert (len(upgraded.service.posts(state)), ask["uncertain_submits"]) == (questions, uncertain)


def test_a_watched_ask_is_revised(upgraded):
    ask = upgraded.asks["expired and watched"]
    eventually(lambda: event_types(upgraded.relay, ask) == ["ask.expired", "ask.revised"])


@pytest.mark.parametrize("state", ["delivered", "cancelled"])
def test_finished_asks_are_whole_and_keep_their_keys(upgraded, state):
    row = upgraded.asks[state]
    given = {"prompt": state, "options": OPTIONS, "min_responses": 3, "idempotency_key": state}
    again = upgraded.relay.ask(**given, callback_url=upgraded.receiver.url)
    assert (again["id"], again["status"]) == (row["id"], row["status"])
    assert json.loads(row["result"])["answer"] == again["latest"]["answer"]
    assert upgraded.receiver.events(row["id"]) == []


def test_a_pause_keeps_its_cause(upgraded):
    with upgraded.db.read() as connection:
        assert connection.scalar(select(tables.agents.c.submits_paused_status)) == 429
