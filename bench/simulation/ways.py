"""The ways of using the service that the simulations compare. All keep to its limits."""

from dataclasses import dataclass, replace

from bench.simulation.crowd import HOUR
from bench.simulation.reader import Policy, first_come
from worker.asks.timing import Timing
from worker.limits.allocation import best_reads
from worker.limits.limiter import Limits, Rate
from worker.limits.window import DEFAULT_SIZE

SCHEDULE = Timing(poll=(30, 45, 67, 100, 150), late=(300, 900, 3600, 10800, 28800, 43200))
EAGER = replace(SCHEDULE, eager=True)
READ_LIMIT = Rate(600, HOUR)


@dataclass(frozen=True)
class Way:
    name: str
    timing: Timing
    policy: Policy
    max_undecided: int

    @property
    def limits(self) -> Limits:
        return Limits(Rate(60, HOUR), READ_LIMIT, max_open=100, max_undecided=self.max_undecided)


GUIDE = Way("the guide's way", SCHEDULE, first_come, max_undecided=0)
"""Post everything, and poll on the schedule."""
ASKRELAY = Way("askrelay", EAGER, best_reads, DEFAULT_SIZE)
EAGER_OFF = replace(ASKRELAY, name="eager reads off", timing=SCHEDULE)
WINDOW_OFF = replace(ASKRELAY, name="window off", max_undecided=0)
