"""Steering the fakes, and checking from their notes that a whole job was done."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import httpx
from standardwebhooks import Webhook, WebhookVerificationError

from bench.fakes import READS, winner
from bench.peers.job import INTERVAL, OPTIONS
from bench.report import Unmeasured, expect
from tests.harness import SECRET, free_port

PATIENCE = 30
"""A run that makes no progress for this long has failed."""
LONGEST_RUN = 240
CLOCK_SLACK = 0.02


@dataclass(frozen=True)
class Job:
    submitted_at: float
    decided_at: float
    delivered_at: float


class Fakes:
    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.hook = f"{self.url}/hook"
        self._http = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE)

    def begin(self, **run: object) -> None:
        """Forget everything, and behave as these fields of `bench.fakes.Run` say."""
        self._http.post("/begin", json=run)

    def answer(self) -> None:
        self._http.post("/answer")

    def counts(self) -> dict[str, int]:
        return self._http.get("/counts").json()

    def wait_for(self, count: int, kind: str) -> None:
        """Until that many "questions" or "webhooks" have come."""
        began = changed_at = time.monotonic()
        before = None
        while (counts := self.counts())[kind] < count:
            now = time.monotonic()
            if counts != before:
                before, changed_at = counts, now
            on_time = now - changed_at < PATIENCE and now - began < LONGEST_RUN
            expect(on_time, f"{counts[kind]} of {count} {kind} came in {now - began:.0f} s")
            time.sleep(0.1)

    def jobs(self, count: int) -> list[Job]:
        return whole_jobs(self._http.get("/notes").json(), count)

    def close(self) -> None:
        self._http.close()


def whole_jobs(notes: dict, count: int) -> list[Job]:
    """Each ask had one submit, three spaced reads, then one signed webhook with its answer."""
    questions = {question["prompt"]: question for question in notes["questions"]}
    submits, webhooks = len(notes["questions"]), len(notes["webhooks"])
    expect(submits == len(questions) == count, f"{submits} submits of {len(questions)} prompts")
    expect(webhooks == count, f"{webhooks} webhooks for {count} asks")
    jobs = []
    for hook in notes["webhooks"]:
        ask = _verified(hook)["data"]
        question = questions.pop(ask["prompt"], None)
        expect(question, "a webhook was repeated, or matches no question")
        expect(ask["latest"]["answer"] == OPTIONS[winner(ask["prompt"])], "a result is wrong")
        calls = [question["at"], *question["reads"]]
        expect(len(calls) == 1 + READS, f"a question was read {len(calls) - 1} times")
        gap = min(later - earlier for earlier, later in pairwise(calls))
        expect(gap >= INTERVAL - CLOCK_SLACK, f"a read came after only {gap:.2f} s")
        jobs.append(Job(calls[0], calls[-1], hook["at"]))
    return jobs


def expect_not_degraded(logs: Iterable[str]) -> None:
    """A degraded worker runs its tasks without the broker, which skips part of their cost."""
    for log in logs:
        for line in log.splitlines():
            expect("degraded" not in line.lower(), f"a worker bypassed the broker: {line}")


def _verified(hook: dict) -> dict:
    try:
        return Webhook(SECRET).verify(hook["body"], hook["headers"])
    except WebhookVerificationError as error:
        raise Unmeasured(f"a webhook is not properly signed: {error}") from None
