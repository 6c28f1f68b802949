"""Accepting asks over HTTP. The service's limits are on, so most of them stay queued.

Latency is that of one caller, who sends 20 ms after each reply. The rates are those of 32 callers
without a pause, and of two with batches of 1,000. Every accepted id is then found in the database.
"""

from collections.abc import Iterator

import psycopg
import uvloop

from bench import load
from bench.lab import LIMITS_ON, Lab
from bench.peers.job import asks
from bench.report import Row, expect, latencies

WARM_UP = 100


def run(lab: Lab) -> Iterator[Row]:
    lab.fakes.begin(silent=True)
    with lab.relay(**LIMITS_ON) as relay:
        ids: list[str] = []

        def send(count: int, shape=load.singly, **pace: float) -> list[load.TimedReply]:
            replies = uvloop.run(load.send_all(relay.port, shape(asks(count)), **pace))
            ids.extend(new := load.accepted(replies))
            expect(len(new) == count, f"{len(new)} of {count} asks were accepted")
            return replies

        send(WARM_UP)
        seconds = [reply.seconds for reply in send(lab.size(500, 50), pause=0.02)]
        rows = [Row("enqueue latency, idle", latencies(seconds))]

        count = lab.size(5000, 500)
        rate = _rate(count, send(count, connections=32))
        rows += [Row("enqueue singly, 32 callers", f"{rate:,.0f}/s")]

        count = lab.size(40_000, 4000)
        rate = _rate(count, send(count, load.in_batches, connections=2))
        rows += [Row("enqueue in batches of 1,000", f"{rate:,.0f}/s")]

        with psycopg.connect(relay.env["DATABASE_URL"]) as db:
            stored = [ask_id for (ask_id,) in db.execute("SELECT id FROM asks")]
    expect(sorted(stored) == sorted(ids), f"{len(ids)} asks were accepted, {len(stored)} stored")
    yield from rows


def _rate(count: int, replies: list[load.TimedReply]) -> float:
    began = min(reply.sent_at for reply in replies)
    return count / (max(reply.received_at for reply in replies) - began)
