"""The service's documented hourly limits."""

import math
from collections import defaultdict, deque

from worker.sandbox.protocol import ServiceError

HOUR = 3600


class HourlyLimit:
    def __init__(self, count: int, what: str) -> None:
        self._count = count
        self._what = what
        self._calls: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=count))

    def spend(self, agent_id: str, now: float) -> None:
        calls = self._calls[agent_id]
        if len(calls) == self._count and (reset := calls[0] + HOUR) > now:
            message = f"An agent is allowed {self._count} {self._what} an hour."
            refusal = ServiceError(429, "RATE_LIMITED", message)
            refusal.headers = {
                "Retry-After": str(math.ceil(reset - now)),
                "X-RateLimit-Limit": str(self._count),
                "X-RateLimit-Remaining": "0",
                "X-RateLimit-Reset": str(math.ceil(reset)),
            }
            raise refusal
        calls.append(now)
