from types import SimpleNamespace

import pytest

from askrelay.models import Attempt
from worker.rules.delivery import (
    CALLS_PER_RECEIVER,
    TASKS_PER_CALLER,
    TASKS_PER_RECEIVER,
    Room,
    after_attempt,
)
from worker.rules.outcomes import Sent
from worker.settings import Settings


def sent(status_code, retry_after=None):
    attempt = Attempt(at=0, status_code=status_code, error=None, duration_ms=1, response="")
    return Sent(attempt, retry_after)


@pytest.mark.parametrize(
    ("outcome", "tries", "chance", "expected"),
    [
        (sent(204), 1, 0, ("delivered", None)),
        (sent(302), 1, 0, ("pending", 10)),
        (sent(None), 2, 0.5, ("pending", 105)),
        (sent(500), 3, 0, ("failed", None)),
        (sent(410), 1, 0, ("failed", None)),
        (sent(429, retry_after=60), 1, 0, ("pending", 60)),
        (sent(429, retry_after=1), 1, 0, ("pending", 10)),
        (sent(503, retry_after=1e9), 1, 0, ("pending", 86400)),
    ],
)
def test_what_follows_an_attempt(outcome, tries, chance, expected):
    assert after_attempt(outcome, tries, (10, 100), 0, chance) == expected


def test_the_default_is_ten_attempts_over_about_three_days(monkeypatch):
    monkeypatch.delenv("ASKRELAY_WEBHOOK_RETRY_SCHEDULE", raising=False)
    schedule = Settings(_env_file=None).webhook_retry_schedule
    now, tries = 0, 1
    while due_at := after_attempt(sent(500), tries, schedule, now, 0)[1]:
        now, tries = due_at, tries + 1
    assert (tries, round(now / 86400)) == (10, 3)


def to(receiver, caller=0):
    return SimpleNamespace(receiver=receiver, caller=caller)


def test_a_receiver_has_only_so_many_calls_out():
    room = Room([[to("slow")] * (CALLS_PER_RECEIVER - 1)])
    assert room.fit([to("slow"), to("slow"), to("other")]) == [to("slow"), to("other")]


def test_a_receiver_holds_only_so_many_tasks():
    assert not Room([[to("slow")]] * (TASKS_PER_RECEIVER - 1)).turns_away
    assert Room([[to("slow")]] * TASKS_PER_RECEIVER).fit([to("slow"), to("other")]) == [to("other")]


def test_a_caller_holds_only_so_many_tasks():
    room = Room([[to(f"slow-{number}")] for number in range(TASKS_PER_CALLER)])
    assert room.fit([to("new"), to("new", caller=1)]) == [to("new", caller=1)]
