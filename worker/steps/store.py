from dataclasses import dataclass

from worker.asks.timing import Timing
from worker.db.database import Database
from worker.limits.limiter import Limits


@dataclass(frozen=True)
class Store:
    """The database, with the settings that bear on every step."""

    db: Database
    limits: Limits
    timing: Timing
