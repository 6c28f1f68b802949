from itertools import cycle
from types import SimpleNamespace

import pytest

from askrelay.models import Attempt
from worker.asks.outcomes import Sent
from worker.calls import SLOTS
from worker.settings import Settings
from worker.webhooks.attempts import (
    CALLS_PER_RECEIVER,
    MOST_CALLS_PER_CALLER,
    TASKS_PER_RECEIVER,
    Capacity,
    after_attempt,
)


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
    room = Capacity([[to("slow")] * (CALLS_PER_RECEIVER - 1)])
    assert room.fit([to("slow"), to("slow"), to("other")]) == [to("slow"), to("other")]


def test_a_receiver_holds_only_so_many_tasks():
    assert not Capacity([[to("slow")]] * (TASKS_PER_RECEIVER - 1)).turns_away
    assert Capacity([[to("slow")]] * TASKS_PER_RECEIVER).fit([to("slow"), to("other")]) == [
        to("other")
    ]


def test_a_host_that_hangs_for_one_caller_is_still_called_for_another():
    room = Capacity([[to("shared")] * CALLS_PER_RECEIVER] * TASKS_PER_RECEIVER)
    assert room.fit([to("shared"), to("shared", caller=1)]) == [to("shared", caller=1)]


def hang(tasks, caller, receivers, per_task=1):
    """Offer a worker a hundred tasks, of which those that find room never end."""
    names = cycle(f"{caller}-{number}" for number in range(receivers))
    for _ in range(100):
        if taken := Capacity(tasks).fit(to(next(names), caller) for _ in range(per_task)):
            tasks.append(taken)
    return tasks


@pytest.mark.parametrize("per_task", [1, 50])
def test_twelve_hung_receivers_leave_room_even_for_their_own_caller(per_task):
    assert Capacity(hang([], 0, 12, per_task)).fit([to("well")])


@pytest.mark.parametrize("per_task", [1, 50])
@pytest.mark.parametrize("receivers", [12, 5000])
def test_two_callers_whose_receivers_all_hang_leave_room_for_a_third(receivers, per_task):
    tasks = hang(hang([], 1, receivers, per_task), 2, receivers, per_task)
    assert len(tasks) < SLOTS["deliver"]
    assert sum(map(len, tasks)) <= 2 * MOST_CALLS_PER_CALLER
    assert Capacity(tasks).fit([to("well")])
