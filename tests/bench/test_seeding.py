"""The fakes, the load client and the bulk copies, against a real relay."""

from argparse import Namespace
from contextlib import closing

from bench import seeding
from bench.lab import Lab
from bench.sections import growth


def test_a_relay_serves_the_copied_asks_and_their_events():
    with Lab(Namespace()) as lab, lab.relay(None, **growth.SETTINGS) as relay:
        growth.write_originals(lab, relay)
        with closing(growth.database(relay)) as db:
            seeding.add_settled(db, 5)
            seeding.add_queued(db, 3)
        listed = relay.http.get("/v1/asks", params={"limit": 8}).json()["asks"]
        assert [ask["status"] for ask in listed] == ["queued"] * 3 + ["consensus"] * 5
        [event] = relay.events(listed[-1]["id"])
        assert (event["type"], event["delivery"]["status"]) == ("ask.consensus", "delivered")
