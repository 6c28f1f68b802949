"""Whole relays on a full disk, and behind PgBouncer."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.durability.helpers import AGREED, fields, in_mid_submit, outlast
from tests.harness import Relay
from tests.harness.postgres import PgBouncer
from tests.operate.helpers import scrape

FULL = "disk is full or failing"


def test_a_full_disk_is_reported_and_loses_nothing(start, service):
    relay = start(Relay(service))
    ask, hold = in_mid_submit(relay, service, *AGREED)
    # This leaves room in the log.
    relay.server.limit_files(20_000)
    hold.release()
    for reply in relay.http.post("/v1/asks", json=fields(service)), relay.http.get("/readyz"):
        assert reply.status_code == 503 and FULL in reply.json()["error"]["message"]
    outlast(1, since=time.time())
    assert relay.get(ask["id"])["waiting_for"]["code"] == "SUBMITTING"
    assert scrape(relay)["database_writable"] == 0
    assert FULL in relay.http.get("/").text
    assert "ERROR   the database cannot be written to" in relay.log and "Traceback" not in relay.log

    relay.server.limit_files(None)
    assert relay.settled(ask["id"])["uncertain_submits"] == 0
    assert len(service.asked(ask["prompt"])) == 1


def test_asks_are_posted_once_behind_pgbouncer(start, service, postgres, redis):
    relay = start(Relay.split(service, start(PgBouncer(postgres, sessions=3)), redis))
    with ThreadPoolExecutor(4) as pool:
        asks = list(pool.map(lambda _: relay.ask(**fields(service, *AGREED)), range(30)))
    for ask in asks:
        assert relay.settled(ask["id"], 90)["status"] == "consensus"
        assert len(service.asked(ask["prompt"])) == 1
