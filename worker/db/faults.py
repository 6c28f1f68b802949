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
FREE_SPACE = "its disk is full or failing, so free some space there"
OWN_DATABASE = "another program uses that name, so set DATABASE_URL to a database of askrelay's own"


class Unsuitable(SetupError):
    """The database cannot serve until somebody changes something."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}: {remedy}")
        self.problem, self.remedy = problem, remedy


class CannotWrite(Unsuitable, DatabaseDown):
    """It can be read. Workers keep what they have to store, as in any outage."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"the database cannot be written to ({cause})", remedy)


class TimedOut(DatabaseDown):
    """No outage: the database rolled back a statement that ran, or waited for a lock, too long."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the database is busy: {cause}")


class CutOff(TimedOut):
    """Postgres took this process for frozen. It may only have been slow between two statements."""


def refused(cause: str, remedy: str = "run `askrelay doctor`") -> Unsuitable:
    return Unsuitable(f"the database refused a statement ({cause})", remedy)


class RecentFaults:
    """One process's record of its database's faults. Each kind is logged once a minute."""

    def __init__(self) -> None:
        self._started = False
        self._logged_at: dict[type, float] = {}
        self._failed_at = self._write_failed_at = -math.inf
        self._cannot_write: CannotWrite | None = None
        self._latest: SetupError | None = None

    def raise_outage_since(self, moment: float) -> None:
        if self._failed_at > moment and type(self._latest) is DatabaseDown:
            raise DatabaseDown(str(self._latest))

    @property
    def cannot_write(self) -> CannotWrite | None:
        recent = time.monotonic() - self._write_failed_at < REMEMBER_SECONDS
        return self._cannot_write if recent else None

    def failed(self, fault: SetupError) -> None:
        now = time.monotonic()
        self._latest, self._failed_at = fault, now
        if isinstance(fault, CannotWrite):
            self._cannot_write, self._write_failed_at = fault, now
        # A process that fails before its first write exits, with the fault as its one line.
        if self._started and now - self._logged_at.get(type(fault), -math.inf) > LOG_AGAIN_SECONDS:
            self._logged_at[type(fault)] = now
            log.error("%s", fault)

    def wrote(self) -> None:
        self._started = True
        if self._logged_at and time.monotonic() - self._failed_at > REMEMBER_SECONDS:
            self._logged_at = {}
            log.info("the database is back")
