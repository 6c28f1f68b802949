"""From the read that decides to the webhook's arrival, on a relay with little else to do.

The time starts at the service's reply. The asks are enqueued singly, 0.13 s apart.
"""

from collections.abc import Iterator

import uvloop

from bench import load
from bench.lab import Lab
from bench.ledger import expect_not_degraded
from bench.peers.job import asks
from bench.report import Row, latencies


def run(lab: Lab) -> Iterator[Row]:
    count = lab.size(200, 20)
    with lab.relay() as relay:
        for size in (3, count):
            lab.fakes.begin()
            messages = load.singly(asks(size, lab.fakes.hook))
            load.accepted(uvloop.run(load.send_all(relay.port, messages, pause=load.GAP)))
            lab.fakes.wait_for(size, "webhooks")
        expect_not_degraded(worker.log for worker in relay.workers)
    seconds = [job.delivered_at - job.decided_at for job in lab.fakes.jobs(count)]
    yield Row("deciding read to webhook", latencies(seconds))
