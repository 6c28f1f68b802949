"""What the first release stored reads as it did.

`history_0001.jsonl` holds the rows that release 6c9ed0d wrote for an ask with each ending, and
then each ask's request and what that release showed of it.
"""

import json
from contextlib import closing
from pathlib import Path

import pytest

from tests.durability.helpers import OPTIONS
from tests.harness import Relay, Service
from tests.upgrade.restoring import holds, new_database, restore, with_one_verdict
from worker.db.database import Database

LINES = Path(__file__).with_name("history_0001.jsonl").read_text(encoding="utf-8").splitlines()
ROWS = [(line["table"], line["row"]) for line in map(json.loads, LINES) if "table" in line]
SHOWN = {line["ask"]["prompt"]: line for line in map(json.loads, LINES) if "ask" in line}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def upgraded(request, tmp_path_factory):
    url = new_database(request, tmp_path_factory)
    with closing(Database(url.replace("ql:", "ql+psycopg:"))) as db:
        restore(db, ROWS)
    with Service() as service, Relay(service, DATABASE_URL=url) as relay:
        yield relay, service


@pytest.mark.parametrize("prompt", SHOWN)
def test_a_settled_ask_is_whole_and_keeps_its_key(upgraded, prompt):
    relay, then = upgraded[0], SHOWN[prompt]
    again = relay.http.post("/v1/asks", json=then["given"])
    assert again.status_code == 200
    assert holds(again.json(), with_one_verdict(then["ask"]))
    events = [event | {"data": with_one_verdict(event["data"])} for event in then["events"]]
    assert holds(relay.events(then["ask"]["id"]), events)


@pytest.mark.parametrize("words", ["poster giraffe", "école", "marmalade", "标题", "007"])
def test_old_asks_can_be_searched(upgraded, words):
    found = upgraded[0].http.get("/v1/asks", params={"search": words}).json()["asks"]
    assert any(words.split()[0] in json.dumps(ask, ensure_ascii=False).lower() for ask in found)


def test_an_old_verdict_is_recalled_and_reused(upgraded):
    relay, service = upgraded
    (old,) = relay.http.get("/v1/recall", params={"q": "posters of giraffes"}).json()["asks"]
    new = relay.ask(prompt=old["prompt"], options=OPTIONS, reuse_within_seconds=365 * 86400)
    assert (new["reused_from"], new["latest"]["answer"]) == (old["id"], old["latest"]["answer"])
    assert service.posts(old["prompt"]) == []
