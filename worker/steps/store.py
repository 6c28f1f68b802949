from dataclasses import dataclass, field

from worker.asks.timing import Timing
from worker.db.database import Database
from worker.limits.limiter import Limits
from worker.privacy.masking import PersonalData


@dataclass(frozen=True)
class Store:
    """The database, with the settings that bear on every step."""

    db: Database
    limits: Limits
    timing: Timing
    personal_data: PersonalData = None
    agent_id: str = field(default="", repr=False)
    """The relay's own, which a caller may know though it asks under another."""
