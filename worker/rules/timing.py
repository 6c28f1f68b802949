"""Every wait, derived from the poll schedule so that a test can run an hour in a minute."""

import math
from dataclasses import dataclass

JITTER = 0.1
MAX_RETRY_AFTER = 24 * 3600
LAST_READ_GRACE = 2.5
"""How long after a deadline the last read may take before the ask settles without it."""


@dataclass(frozen=True)
class Timing:
    poll: tuple[float, ...]
    late: tuple[float, ...]

    def interval(self, reads: int) -> float:
        """The wait before the next read of an open ask that has had `reads` so far."""
        return self.poll[min(reads, len(self.poll) - 1)]

    def brisk_backoff(self, failures: int) -> float:
        """For tries that cost nothing: 2 s, doubling to a minute, on the default schedule."""
        return self._doubling(2, 60, failures)

    def patient_backoff(self, failures: int) -> float:
        """For tries that can post a question twice: 15 s, doubling to 10 minutes."""
        return self._doubling(15, 600, failures)

    @property
    def sweep_every(self) -> float:
        return min(max(self.poll[0] / 2, 0.1), 1.0)

    def _doubling(self, first: float, most: float, failures: int) -> float:
        scale = min(max(self.poll[0] / 30, 0.05), 1.0)
        return scale * min(first * 2.0 ** min(failures - 1, 16), most)


def after(now: float, interval: float) -> float:
    """`interval` from now, plus up to 10% of jitter.

    The jitter is a rounding up to the next slot. Reads still spread over the slots, and asks
    that share one fall due together, so they travel in one message and one transaction.
    """
    slot = interval * JITTER
    return math.ceil((now + interval) / slot) * slot
