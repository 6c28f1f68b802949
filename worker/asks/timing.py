"""Every wait, derived from the poll schedule so that a test can run an hour in a minute."""

import math
from dataclasses import dataclass

JITTER = 0.1
LONGEST_COUNTDOWN = 600
"""A longer wait gets no message. It stays in the database until the sweeper finds it due."""
MAX_RETRY_AFTER = 24 * 3600
LAST_READ_GRACE = 2.5
"""How long after a deadline the last read may take before the ask settles without it."""
HEARTBEAT_SECONDS = 5


@dataclass(frozen=True)
class Timing:
    poll: tuple[float, ...]
    late: tuple[float, ...]
    lease: float = 8
    """How long a claim lasts unless it is renewed."""
    eager: bool = False
    """Whether a read that is likely to settle its ask may come sooner than `poll` says."""

    def interval(self, reads: int) -> float:
        """The wait before the next read of an open ask that has had `reads` so far."""
        return self.poll[min(reads, len(self.poll) - 1)]

    def short_backoff(self, failures: int) -> float:
        """For tries that cost nothing: 2 s, doubling to a minute, on the default schedule."""
        return self._doubling(2, 60, failures)

    def long_backoff(self, failures: int) -> float:
        """For tries that can post a question twice: 15 s, doubling to 10 minutes."""
        return self._doubling(15, 600, failures)

    @property
    def sweep_every(self) -> float:
        """Never much faster: a sweep sends messages, which an overloaded worker has to work off."""
        return min(max(self.poll[0] / 2, 0.5), 1.0)

    @property
    def renew_every(self) -> float:
        return min(1, self.lease / 8)

    @property
    def beat_every(self) -> float:
        """Two heartbeats and a renewal fit in a lease, so a stall that ends one misses a beat."""
        return min(HEARTBEAT_SECONDS, self.lease * 3 / 8)

    @property
    def resend_after(self) -> float:
        """How late a step must be before its message is taken to be lost."""
        return self.lease / 16

    @property
    def stalled_after(self) -> float:
        """How long the sweeper sends for the same work, hearing nothing, before it runs it."""
        return max(self.lease / 4, 2)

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
