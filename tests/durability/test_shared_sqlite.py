"""Four processes enqueue and work on one SQLite file."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.durability.helpers import AGREED, fields
from tests.harness import Relay, eventually

PROCESSES = 4
ASKS_EACH = 75


def test_no_update_is_lost_and_the_file_is_never_locked(service, receiver, request, tmp_path):
    relays = [Relay(service, ASKRELAY_DATA_DIR=tmp_path) for _ in range(PROCESSES)]
    for relay in relays:
        request.addfinalizer(relay.close)
    shared = [
        fields(service, *AGREED, callback_url=receiver.url, idempotency_key=f"shared-{number}")
        for number in range(20)
    ]

    def enqueue(relay):
        own = [fields(service, *AGREED, callback_url=receiver.url) for _ in range(ASKS_EACH)]
        return {relay.ask(**each)["id"] for each in shared + own}

    with ThreadPoolExecutor(PROCESSES) as pool:
        list(pool.map(Relay.start, relays))  # at once, so that they also race to make the file
        ids = set().union(*pool.map(enqueue, relays))
    assert len(ids) == PROCESSES * ASKS_EACH + len(shared)

    eventually(lambda: len(receiver.received) >= len(ids), 60)
    feed = relays[0].http.get("/v1/events", params={"limit": 1000}).json()["events"]
    once_each = Counter((ask_id, "ask.consensus") for ask_id in ids)
    assert Counter((e["data"]["id"], e["type"]) for e in feed) == once_each
    assert Counter((e["data"]["id"], e["type"]) for e in receiver.events()) == once_each
    assert len(service.questions) == len(ids)
    for relay in relays:
        assert "locked" not in relay.log and "ERROR" not in relay.log
    assert sum("webhook delivered" in relay.log for relay in relays) > 1
