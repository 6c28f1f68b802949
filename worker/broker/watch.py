"""Noticing that the broker is not carrying this worker's messages, and when it is again."""

import logging
from collections.abc import Hashable, Iterable

from worker.ops.lines import BROKER_FAULTS

log = logging.getLogger(__name__)


class BrokerWatch:
    """Counts sweeps, not seconds, so that a process that was frozen does not blame the broker."""

    def __init__(self, patience: int) -> None:
        self.fault: str | None = None
        """A key of `BROKER_FAULTS`, while the worker is degraded."""
        self._patience = patience
        self._sweeps = 0
        self._heard = False
        self._unanswered: dict[Hashable, int] = {}

    def heard(self) -> None:
        """A message has arrived."""
        self._heard = True

    def check(self, overdue: Iterable[Hashable], *, sends_fail: bool) -> None:
        """Call at each sweep with the work that it sends tasks for.

        A busy broker still delivers something. If the consumer is stalled, nothing arrives at all
        while the same work is sent for `patience` sweeps running.
        """
        heard, self._heard = self._heard, False
        self._sweeps += 1
        self._unanswered = {} if heard else {k: self._unanswered.get(k, 0) + 1 for k in overdue}
        starting = self._sweeps <= 3 * self._patience  # The consumer starts after the sweeper.
        if sends_fail:
            self._set("down")
        elif heard:
            self._set(None)
        elif not starting and max(self._unanswered.values(), default=0) > self._patience:
            self._set("stalled")

    def _set(self, fault: str | None) -> None:
        if fault and fault != self.fault:
            log.error("degraded: %s, so the sweeper runs the tasks itself", BROKER_FAULTS[fault])
        elif self.fault and not fault:
            log.info("the broker is back, and carries the tasks again")
        self.fault = fault
