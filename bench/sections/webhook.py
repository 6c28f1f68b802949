"""From the read or the vote that decides to the webhook's arrival, on a relay with little to do.

The time starts at the service's reply to the read, or just before the member sends their vote. The
asks are enqueued singly, 0.13 s apart.
"""

import json
import time
from collections.abc import Iterator

import uvloop

from bench import load
from bench.lab import Lab
from bench.ledger import expect_not_degraded
from bench.peers.job import OPTIONS, asks
from bench.report import Row, expect, latencies
from tests.harness import Receiver, Relay

WARM_UP = 3


def run(lab: Lab) -> Iterator[Row]:
    count = lab.size(200, 20)
    with lab.relay() as relay:
        for size in (WARM_UP, count):
            lab.fakes.begin()
            messages = load.singly(asks(size, lab.fakes.hook))
            load.accepted(uvloop.run(load.send_all(relay.port, messages, pause=load.GAP)))
            lab.fakes.wait_for(size, "webhooks")
        after_vote = _after_the_deciding_vote(relay, WARM_UP + count)[WARM_UP:]
        expect_not_degraded(worker.log for worker in relay.workers)
    seconds = [job.delivered_at - job.decided_at for job in lab.fakes.jobs(count)]
    yield Row("deciding read to webhook", latencies(seconds))
    yield Row("deciding team vote to webhook", latencies(after_vote))


def _after_the_deciding_vote(relay: Relay, count: int) -> list[float]:
    """The team has three members, so the second vote decides."""
    added = [relay.run("team", "add", name, "--json") for name in ("Ann", "Bob", "Cy")]
    bearers = [{"Authorization": f"Bearer {json.loads(it.stdout)['token']}"} for it in added]
    sent_at, vote = {}, {"answer": OPTIONS[0]}
    with Receiver() as receiver:
        for fields in asks(count, receiver.url):
            ask_id = relay.ask(voters="team", **fields)["id"]
            for bearer in bearers[:2]:
                time.sleep(load.GAP)
                sent_at[ask_id] = time.time()
                relay.http.post(f"/v1/asks/{ask_id}/vote", json=vote, headers=bearer)
            time.sleep(load.GAP)
        receiver.event(ask_id)
    verdicts = [event["data"]["latest"]["answer"] for event in receiver.events()]
    expect(verdicts == [OPTIONS[0]] * count, "a team's webhook is missing, repeated or wrong")
    return [hook.time - sent_at[hook.json["data"]["id"]] for hook in receiver.received]
