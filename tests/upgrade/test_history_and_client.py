"""What the first release stored reads as it did, and its client reads what this one stores.

`history_0001.jsonl` holds the rows that release 6c9ed0d wrote for an ask with each ending, and
then each ask's request and what that release showed of it.
"""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.durability.helpers import AGREED, OPTIONS, fields
from tests.harness import Relay, Reply, Service
from tests.harness.relay import SECRET
from tests.upgrade.releases import COMMITS, unpack
from tests.upgrade.restoring import holds, new_database, restore
from worker.db.database import Database

LINES = Path(__file__).with_name("history_0001.jsonl").read_text(encoding="utf-8").splitlines()
ROWS = [(line["table"], line["row"]) for line in map(json.loads, LINES) if "table" in line]
SHOWN = {line["ask"]["prompt"]: line for line in map(json.loads, LINES) if "ask" in line}
READ_ALL = """
import json, sys
import askrelay
assert askrelay.__file__.startswith(sys.argv[1])
with askrelay.Client(sys.argv[2]) as client:
    asks = list(client.list())
    assert {event.data.id for event in client.events().events} == {a.id for a in asks if a.settled}
    assert all(len(client.events_of(ask)) >= ask.settled for ask in asks)
for body, headers in json.load(sys.stdin):
    assert askrelay.verify_webhook(body, headers, sys.argv[3]).data.settled
print(json.dumps({ask.id: [ask.status, ask.result and ask.result.answer] for ask in asks}))
"""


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
    assert holds(again.json(), then["ask"])
    assert holds(relay.events(then["ask"]["id"]), then["events"])


@pytest.mark.parametrize("words", ["poster giraffe", "école", "marmalade", "标题", "007"])
def test_old_asks_can_be_searched(upgraded, words):
    found = upgraded[0].http.get("/v1/asks", params={"search": words}).json()["asks"]
    assert any(words.split()[0] in json.dumps(ask, ensure_ascii=False).lower() for ask in found)


def test_an_old_verdict_is_recalled_and_reused(upgraded):
    relay, service = upgraded
    (old,) = relay.http.get("/v1/recall", params={"q": "posters of giraffes"}).json()["asks"]
    new = relay.ask(prompt=old["prompt"], options=OPTIONS, reuse_within_seconds=365 * 86400)
    assert (new["reused_from"], new["result"]["answer"]) == (old["id"], old["result"]["answer"])
    assert service.posts(old["prompt"]) == []


@pytest.mark.parametrize("release", COMMITS)
def test_a_released_client_reads_every_new_feature(upgraded, receiver, tmp_path, release):
    relay, service = upgraded
    released = {"PYTHONPATH": unpack(release, tmp_path)}

    def ask(*votes, get=(), **more):
        hook = {"callback_url": receiver.url, "callback_headers": {"Authorization": "Bearer t"}}
        return relay.ask(**fields(service, *votes, get=get, **hook) | more)

    sure = relay.settled(ask(*AGREED, min_probability=0.9)["id"])
    shared = ask(prompt=sure["prompt"], reuse_within_seconds=600)
    unread = ask(get=[Reply(500)], decide_within_seconds=1)
    waiting, answered = (ask(0, 1, 9, ask_owner_seconds=3600) for _ in range(2))
    masked = ask(prompt="Mail ann@example.com about card 4111 1111 1111 1111?")
    final = ask(*AGREED, ask_owner_seconds=1, owner_role="final", fallback=OPTIONS[0])
    only = ask(ask_owner_seconds=3600, owner_role="only")
    relay.http.post(
        f"/v1/asks/{sure['id']}/correct", json={"answer": OPTIONS[0]}
    ).raise_for_status()
    for each in (waiting, answered):
        relay.until(each["id"], lambda ask: (ask["waiting_for"] or {}).get("code") == "OWNER")
    relay.http.post(f"/v1/asks/{answered['id']}/resolve", json={"answer": OPTIONS[0]})
    relay.opened(masked["id"])
    for each in (sure, shared, unread, answered, final):
        receiver.event(each["id"])

    hooks = [(each.body.decode(), dict(each.headers)) for each in receiver.received]
    read = subprocess.run(
        [sys.executable, "-c", READ_ALL, tmp_path, relay.url, SECRET],
        cwd=tmp_path,
        env=released,
        input=json.dumps(hooks),
        capture_output=True,
        text=True,
    )
    assert read.returncode == 0, read.stderr
    seen = json.loads(read.stdout)
    assert (seen[final["id"]], seen[only["id"]]) == (["expired", OPTIONS[0]], ["open", None])
    assert [seen[each["id"]] for each in (shared, unread, waiting, answered, masked)] == [
        ["consensus", OPTIONS[1]],
        ["expired", None],
        ["open", None],
        ["completed", OPTIONS[0]],
        ["open", None],
    ]
