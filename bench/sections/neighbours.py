"""How late one caller's deadlines are while another works at the limits on sharing.

The heavy caller's questions are text and get 20 answers of 500 Chinese characters, and its asks
have webhooks. The neighbour enqueues two asks a second, each with a deadline of one second.
Its figures are the worst: how long after the deadline it settled and had its webhook, and how long
it took to enqueue. Memory is that of the largest process.
"""

import json
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial

import psutil

from bench.lab import Lab
from bench.report import Row, expect
from tests.harness import Receiver, Relay, Service, eventually
from worker.steps.intake import MOST_SHARED_TEXT
from worker.steps.transitions import MOST_ASKS

ANSWERS, CHARACTERS = 20, 500
PROMPTS = [f"Which name for product {number}?" for number in range(19)]
"""As many as the default window lets out at once."""


def run(lab: Lab) -> Iterator[Row]:
    questions, sharers, revised = lab.size((len(PROMPTS), 10_000, 1000), (3, 300, 200))
    for database, workers in (("SQLite", None), ("Postgres", 1)):
        service = lab.enter_context(Service())
        own = {"ASKRELAY_SERVICE_URL": service.url, "ASKRELAY_LATE_SCHEDULE": ",".join("2" * 999)}
        with lab.relay(workers, **own) as relay:
            heavy, key = HeavyCaller(lab, relay, service), _key(relay, "neighbour")
            steps = {
                f"{questions} questions settle {MOST_ASKS} asks each": (heavy.settle, questions),
                f"{revised:,} join them, in the largest batches": (heavy.join, revised),
                f"{sharers:,} with no webhook join a question": (
                    partial(heavy.share, webhooks=False),
                    sharers,
                ),
                "one of them is deleted": (heavy.delete, 1),
                f"{revised:,} join another": (heavy.share, revised),
                "a late read revises those": (heavy.read_late, revised),
                "the owner corrects them": (heavy.correct, revised),
            }
            for title, (step, count) in steps.items():
                yield Row(f"{database}: {title}", _beside_a_neighbour(relay, key, step, count))


class HeavyCaller:
    """Each step returns once its last webhook has arrived."""

    def __init__(self, lab: Lab, relay: Relay, service: Service) -> None:
        self._fakes, self._service = lab.fakes, service
        self._http, self._key = relay.http, _key(relay, "heavy", "--admin")
        self._delivered = self._fakes.counts()["discarded"]

    def settle(self, questions: int) -> None:
        for prompt in PROMPTS[:questions]:
            self._enqueue(prompt)
        for prompt in PROMPTS[:questions]:
            self._service.answer(prompt, *_texts(ANSWERS))
        self._await_webhooks(questions * MOST_ASKS)

    def join(self, asks: int) -> None:
        full = MOST_SHARED_TEXT // (MOST_ASKS * ANSWERS * CHARACTERS)
        for _ in range(asks // (full * MOST_ASKS)):
            self._enqueue(*PROMPTS[:full])
        self._await_webhooks(asks)

    def share(self, sharers: int, webhooks: bool = True) -> None:
        self._prompt, self._ids = f"Which name for all {sharers}?", []
        self._service.answer(self._prompt, *_texts(1) * 3)
        for _ in range(sharers // MOST_ASKS):
            self._ids += self._enqueue(self._prompt, webhooks=webhooks)
            self._call("GET", f"/v1/asks/{self._ids[-1]}?wait=60")
        self._await_webhooks(sharers if webhooks else 0)

    def delete(self, count: int) -> None:
        for _ in range(count):
            self._call("DELETE", f"/v1/asks/{self._ids.pop()}")

    def read_late(self, sharers: int) -> None:
        self._service.answer(self._prompt, *_texts(ANSWERS - 3))
        self._await_webhooks(sharers)

    def correct(self, sharers: int) -> None:
        self._call("POST", f"/v1/asks/{self._ids[0]}/correct", {"answer": _texts(1)[0]})
        self._await_webhooks(sharers)

    def _enqueue(self, *prompts: str, webhooks: bool = True) -> list[str]:
        ask = {"min_responses": ANSWERS, "quorum": 3, "reuse_within_seconds": 3600}
        ask |= {"callback_url": f"{self._fakes.url}/discard"} if webhooks else {}
        batch = [ask | {"prompt": prompt} for prompt in prompts] * MOST_ASKS
        stored = self._call("POST", "/v1/asks/batch", {"asks": batch})
        return [each["id"] for each in json.loads(stored)["asks"]]

    def _call(self, method: str, path: str, body: dict | None = None) -> str:
        reply = self._http.request(method, path, json=body, headers=self._key)
        expect(reply.is_success, f"{method} {path} got {reply.status_code}: {reply.text}")
        return reply.text

    def _await_webhooks(self, more: int) -> None:
        self._delivered += more
        self._fakes.wait_for(self._delivered, "discarded")


def _beside_a_neighbour(relay: Relay, key: dict, step: Callable[[int], None], count: int) -> str:
    done = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        watches = pool.submit(_neighbour, relay, key, done), pool.submit(_peak_mb, relay, done)
        began = time.monotonic()
        try:
            step(count)
        finally:
            took = time.monotonic() - began
            done.set()
    return f"{watches[0].result()}; {watches[1].result():.0f} MB; done in {took:.0f} s"


def _neighbour(relay: Relay, key: dict, done: threading.Event) -> str:
    with Receiver() as receiver:
        ask = {"prompt": "Tabs?", "decide_within_seconds": 1, "callback_url": receiver.url}
        replies = []
        while not replies or not done.wait(0.5):
            replies.append(relay.http.post("/v1/asks", json=ask, headers=key))
            expect(replies[-1].is_success, f"the neighbour was refused: {replies[-1].text}")
        eventually(lambda: len(receiver.received) >= len(replies), 120)
    settled = told = 0.0
    for hook in receiver.received:
        times = (hook.json["data"][name] for name in ("created_at", "settled_at"))
        created_at, settled_at = (datetime.fromisoformat(it).timestamp() for it in times)
        settled = max(settled, settled_at - created_at - 1)
        told = max(told, hook.time - created_at - 1)
    enqueue = max(reply.elapsed.total_seconds() for reply in replies)
    return f"settled {settled:.1f} s late, webhook {told:.1f} s, enqueue {enqueue:.1f} s"


def _peak_mb(relay: Relay, done: threading.Event) -> float:
    processes = [psutil.Process(each.pid) for each in [relay.server, *relay.workers]]
    peak = 0
    while not peak or not done.wait(0.05):
        peak = max(peak, *(each.memory_info().rss for each in processes))
    return peak / 1e6


def _texts(count: int) -> list[str]:
    chinese = range(0x4E00, 0x9FA6)
    return ["".join(map(chr, random.choices(chinese, k=CHARACTERS))) for _ in range(count)]


def _key(relay: Relay, *args: str) -> dict[str, str]:
    made = json.loads(relay.run("keys", "create", *args, "--json").stdout)
    return {"Authorization": f"Bearer {made['key']}"}
