"""A thousand callers, each in `GET /v1/asks/{id}?wait=`, whose asks all settle together.

The time runs from each ask's `settled_at` to its reply.
"""

import asyncio
import resource
from collections.abc import Iterator

import uvloop

from askrelay.models import Ask
from bench import load
from bench.lab import Lab
from bench.peers.job import asks
from bench.report import Row, expect, latencies
from tests.harness import Relay

PARKING = 2
"""Seconds for the server to take in the requests that were sent."""


def run(lab: Lab) -> Iterator[Row]:
    count = lab.size(1000, 100)
    _allow_open_files(4 * count)
    lab.fakes.begin(silent=True, reads_to_close=1)
    with lab.relay(ASKRELAY_POLL_SCHEDULE=5) as relay:
        ids = load.accepted(uvloop.run(load.send_all(relay.port, load.in_batches(asks(count)))))
        lab.fakes.wait_for(count, "questions")
        replies = uvloop.run(_wait_on(ids, relay, lab))
    settled = [Ask.model_validate(reply.json(200)) for reply in replies]
    woken = sum(ask.status == "consensus" for ask in settled)
    expect(woken == count, f"{woken} of {count} callers got a settled ask")
    seconds = [
        reply.received_at - ask.settled_at.timestamp()
        for ask, reply in zip(settled, replies, strict=True)
    ]
    figure = f"slowest {1000 * max(seconds):.0f} ms; {latencies(seconds)}"
    yield Row(f"{count:,} waiting callers woken", figure)


async def _wait_on(ids: list[str], relay: Relay, lab: Lab) -> list[load.TimedReply]:
    connections = [await load.connect(relay.port) for _ in ids]
    waits = [
        connection.send(load.request(f"/v1/asks/{ask_id}?wait=60"))
        for connection, ask_id in zip(connections, ids, strict=True)
    ]
    await asyncio.sleep(PARKING)
    expect(not any(wait.done() for wait in waits), "a caller was answered before any ask settled")
    lab.fakes.answer()
    replies = await asyncio.wait_for(asyncio.gather(*waits), load.TIMEOUT)
    for connection in connections:
        connection.transport.close()
    return replies


def _allow_open_files(count: int) -> None:
    """For this process and those that it starts."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
