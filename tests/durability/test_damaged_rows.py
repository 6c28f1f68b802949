"""One bad row never stalls the others."""

import time

import pytest

from tests.durability.helpers import AGREED, database, fields, in_mid_read, lateness
from tests.harness import eventually
from worker.limits.limiter import SUBMITS_AT_ONCE_UNLIMITED
from worker.steps.transitions import POSTPONE_SECONDS

DAMAGE = {
    "fields": "UPDATE asks SET fields = '{' WHERE id = ?",
    "responses": "UPDATE questions SET responses = '[1]' WHERE asked_by = ?",
    "events": "UPDATE asks SET sequence = 7 WHERE id = ?",
}
OVERDUE = "UPDATE asks SET expires_at = created_at, settle_by = created_at WHERE id = ?"


def change(relay, asks, *updates):
    with database(relay) as connection:
        for update in updates:
            connection.executemany(update, [[ask["id"]] for ask in asks])


@pytest.fixture(scope="module", autouse=True)
def damaged(relay, service):
    """Each is due a read, and past the time at which the sweeper is to settle it."""
    asks = {name: relay.opened(relay.ask(**fields(service))["id"]) for name in DAMAGE}
    for name, ask in asks.items():
        change(relay, [ask], DAMAGE[name], OVERDUE)
    return asks


def test_other_asks_are_answered(relay, service):
    assert relay.settled(relay.ask(**fields(service, *AGREED))["id"])["status"] == "consensus"


def test_other_deadlines_are_kept(relay, service):
    ask, _ = in_mid_read(relay, service, decide_within_seconds=3)
    assert lateness(relay.settled(ask["id"], timeout=10)) < 5


@pytest.mark.parametrize("name", DAMAGE)
def test_the_log_names_the_row(name, relay, damaged):
    eventually(lambda: relay.server.logged(f"ERROR   {damaged[name]['id']}: "))


def test_the_list_of_asks_can_still_be_read(relay, damaged):
    listed = {ask["id"] for ask in relay.http.get("/v1/asks").json()["asks"]}
    assert damaged["events"]["id"] in listed and damaged["fields"]["id"] not in listed


def test_a_damaged_ask_is_tried_again_long_before_its_deadline(relay, service):
    ask = relay.opened(relay.ask(**fields(service))["id"])
    change(relay, [ask], DAMAGE["fields"])

    def tried_again_at():
        with database(relay) as connection:
            query = "SELECT settle_by FROM asks WHERE id = ?"
            return connection.execute(query, [ask["id"]]).fetchone()[0]

    eventually(lambda: tried_again_at() <= time.time() + POSTPONE_SECONDS)


@pytest.mark.parametrize("name", ["fields", "responses"])
def test_damaged_queued_rows_do_not_keep_the_slots_for_submits(name, relay, service):
    with database(relay) as connection:
        connection.execute("UPDATE agents SET submits_paused_until = 4e9")
    asks = [relay.ask(**fields(service)) for _ in range(SUBMITS_AT_ONCE_UNLIMITED)]
    change(relay, asks, DAMAGE[name])
    sound = relay.ask(**fields(service))
    with database(relay) as connection:
        connection.execute("UPDATE agents SET submits_paused_until = 0")
    assert relay.opened(sound["id"])["uncertain_submits"] == 0
