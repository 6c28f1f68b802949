"""The server's peak memory, and how it answers meanwhile, under the largest legal requests.

It is the resident size of a new `askrelay up`, sampled every 5 ms. That is killed at 600 MB.
"""

import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from bench.lab import LIMITS_ON, Lab
from bench.report import Row, expect
from tests.harness import Relay

MIB = 2**20
CAP_MB = 600
"""The server is killed at this, so that a runaway does not take the machine with it."""
PROSE = "Which of these reads better, to someone who has never seen it? "


def run(lab: Lab) -> Iterator[Row]:
    lab.fakes.begin(silent=True)
    for title, work in WORK.items():
        with lab.relay(workers=None, **LIMITS_ON) as relay, ThreadPoolExecutor(2) as pool:
            done = threading.Event()
            watches = [pool.submit(watch, relay, done) for watch in (_peak_mb, _slowest_probe)]
            try:
                outcome = work(lab, relay)
            finally:
                done.set()
                peak, probe = (watch.result() for watch in watches)
        figure = f"{peak:.0f} MB; slowest /healthz {1000 * probe:.0f} ms; {outcome}"
        yield Row(title, figure)


def _peak_mb(relay: Relay, done: threading.Event) -> float:
    server, peak = psutil.Process(relay.server.pid), 0.0
    while not done.wait(0.005):
        peak = max(peak, server.memory_info().rss / 1e6)
        if peak > CAP_MB:
            server.kill()
        expect(peak <= CAP_MB, f"the server passed {CAP_MB} MB")
    return peak


def _slowest_probe(relay: Relay, done: threading.Event) -> float:
    slowest = 0.0
    while not done.wait(0.05):
        began = time.monotonic()
        relay.http.get("/healthz").raise_for_status()
        slowest = max(slowest, time.monotonic() - began)
    return slowest


def _batch(count: int, **fields: object) -> bytes:
    asks = [{"prompt": f"Question {number}?", **fields} for number in range(count)]
    return json.dumps({"asks": asks}, ensure_ascii=False, separators=(",", ":")).encode()


def _at_once(relay: Relay, body: bytes, times: int, key: dict | None = None) -> Counter:
    def post(_: int) -> int:
        return relay.http.post("/v1/asks/batch", content=body, headers=key).status_code

    with ThreadPoolExecutor(times) as pool:
        return Counter(pool.map(post, range(times)))


def _in_words(statuses: Counter) -> str:
    return ", ".join(f"{count} got {status}" for status, count in sorted(statuses.items()))


def _key(relay: Relay, name: str) -> dict:
    made = json.loads(relay.run("keys", "create", name, "--json").stdout)
    return {"Authorization": f"Bearer {made['key']}"}


def _pages(relay: Relay, what: str, key: dict | None = None) -> Iterator[dict]:
    query = {"limit": 1000}
    while (page := relay.http.get(f"/v1/{what}", params=query, headers=key).json())[what]:
        yield from page[what]
        if not page["next_cursor"]:
            return
        query["cursor"] = page["next_cursor"]


def _large_batches(metadata: object) -> Callable[[Lab, Relay], str]:
    def work(lab: Lab, relay: Relay) -> str:
        return _in_words(_at_once(relay, _batch(lab.size(1000, 50), metadata={"m": metadata}), 4))

    return work


def _export(lab: Lab, relay: Relay) -> str:
    options = [f"{number}{'優' * 1999}" for number in range(10)]
    large = _batch(50, options=options, metadata={"m": "x" * 16_000}, decide_within_seconds=1)
    count = lab.size(1000, 50)
    for _ in range(count // 50):
        relay.http.post("/v1/asks/batch", content=large).raise_for_status()
    relay.server.wait_until(lambda: not relay.http.get("/v1/asks?status=queued").json()["asks"])
    relay.server.wait_until(lambda: not relay.http.get("/v1/asks?status=open").json()["asks"])
    for what in ("asks", "events"):
        expect(sum(1 for _ in _pages(relay, what)) == count, f"the pages left out some {what}")
    return f"{count:,} asks and as many events"


def _overload(lab: Lab, relay: Relay) -> str:
    greedy, other, size = _key(relay, "greedy"), _key(relay, "other"), lab.size(1000, 50)
    others = []
    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(_at_once, relay, _batch(size), 32, greedy)
        while not others or not flood.done():
            others.append(relay.http.post("/v1/asks", json={"prompt": "Mine?"}, headers=other))
            time.sleep(0.1)
    statuses = flood.result()
    stored = sum(1 for _ in _pages(relay, "asks", greedy))
    expect(stored == size * statuses[202], f"{stored} were stored, though {_in_words(statuses)}")
    expect(all(reply.is_success for reply in others), "another caller was refused")
    slowest = max(reply.elapsed.total_seconds() for reply in others)
    return f"{_in_words(statuses)}; another caller's slowest ask {1000 * slowest:.0f} ms"


def _stalled(lab: Lab, relay: Relay) -> str:
    head = f"POST /v1/asks/batch HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {16 * MIB}\r\n\r\n"
    with ExitStack() as stack:
        address = "127.0.0.1", relay.port
        socks = [stack.enter_context(socket.create_connection(address, 90)) for _ in range(20)]
        for sock in socks:
            with suppress(ConnectionError):
                sock.sendall(head.encode() + b" " * (lab.size(15, 1) * MIB))
        return _in_words(Counter(int(sock.recv(12)[-3:]) for sock in socks))


WORK = {
    "four 15 MiB batches of text at once": _large_batches(PROSE * 248),
    "four 15 MiB batches of tiny JSON values at once": _large_batches([[]] * 5200),
    "four batches at the limit of JSON values at once": _large_batches([[]] * 990),
    "exporting the largest asks and their events": _export,
    "32 batches of 1,000 at once": _overload,
    "20 uploads that stall at 15 MiB": _stalled,
}
