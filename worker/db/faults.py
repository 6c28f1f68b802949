"""What can be wrong with a database: an outage, which work outlasts, or a lasting error."""

import logging
import math
import time

from worker.errors import DatabaseDown, SetupError

log = logging.getLogger(__name__)

FROZEN_SECONDS = 5
"""A process that is silent in mid-transaction for this long loses the transaction and its locks."""
REMEMBER_SECONDS = 10
"""A fault stands for this long, since a small write may fit on a disk where an ask does not."""
LOG_AGAIN_SECONDS = 60

UNAVAILABLE = "the database is unavailable: "


class Unsuitable(SetupError):
    """The database cannot serve until somebody changes something."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}: {remedy}")
        self.problem, self.remedy = problem, remedy


class CannotWrite(Unsuitable, DatabaseDown):
    """It can be read. Workers keep what they have to store, as in any outage."""

    def __init__(self, cause: str) -> None:
        remedy = "if its disk is full or failing, free some space there, or else make it writable"
        super().__init__(f"the database cannot be written to ({cause})", remedy)


class TimedOut(DatabaseDown):
    """No outage: the database rolled back a statement that ran, or waited for a lock, too long."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the database is busy: {cause}")


class CutOff(TimedOut):
    """Postgres took this process for frozen. It may only have been slow between two statements."""


def refused(cause: str) -> Unsuitable:
    remedy = "set DATABASE_URL to a sound database of askrelay's own, with a role that owns it"
    return Unsuitable(f"the database refused a statement ({cause})", remedy)


class RecentFaults:
    """One process's record of its database's faults. Each kind is logged once a minute."""

    def __init__(self) -> None:
        self.started = False
        """Until its first write, a process exits at a fault, with that as its one line."""
        self._logged_at: dict[type, float] = {}
        self._write_failed_at = -math.inf
        self._cannot_write: CannotWrite | None = None

    @property
    def cannot_write(self) -> CannotWrite | None:
        recent = time.monotonic() - self._write_failed_at < REMEMBER_SECONDS
        return self._cannot_write if recent else None

    def failed(self, fault: SetupError) -> None:
        now = time.monotonic()
        if isinstance(fault, CannotWrite):
            self._cannot_write, self._write_failed_at = fault, now
        if self.started and now - self._logged_at.get(type(fault), -math.inf) > LOG_AGAIN_SECONDS:
            self._logged_at[type(fault)] = now
            log.error("%s", fault)
