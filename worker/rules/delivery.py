"""What follows an attempt to deliver a webhook."""

from collections.abc import Sequence
from http import HTTPStatus

from askrelay.models import DeliveryStatus
from worker.rules.outcomes import Sent
from worker.rules.timing import JITTER, MAX_RETRY_AFTER


def after_attempt(
    sent: Sent, tries: int, schedule: Sequence[float], now: float, chance: float
) -> tuple[DeliveryStatus, float | None]:
    """The delivery's status after its `tries`-th attempt, and when the next one is due.

    `chance`, in [0, 1), picks the jitter. `Retry-After` can lengthen a wait but not shorten it.
    """
    status_code = sent.attempt.status_code or 0
    if 200 <= status_code < 300:
        return "delivered", None
    if status_code == HTTPStatus.GONE or tries > len(schedule):
        return "failed", None
    wait = max(schedule[tries - 1], min(sent.retry_after or 0, MAX_RETRY_AFTER))
    return "pending", now + wait * (1 + JITTER * chance)
