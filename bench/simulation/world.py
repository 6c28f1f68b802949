"""Questions whose answers are fixed beforehand, so that only the reading of them differs."""

import math
from collections import deque

from bench.simulation import steps
from bench.simulation.crowd import ScriptedQuestion
from bench.simulation.reader import Policy, Reader
from worker.asks.ask import AskState
from worker.asks.outcomes import Seen
from worker.asks.timing import Timing
from worker.limits.limiter import Rate


class World(Reader):
    """Every question is submitted when it is asked, so that all policies face the same ones."""

    def __init__(
        self, questions: list[ScriptedQuestion], timing: Timing, rate: Rate | None, policy: Policy
    ) -> None:
        super().__init__(timing, rate, policy)
        self.questions = {f"ask_{number}": each for number, each in enumerate(questions)}
        self._unasked = deque(self.questions.items())

    def see(self, ask: AskState, now: float) -> Seen:
        return self.questions[ask.id].read(now)

    def run(self, until: float = 0) -> "World":
        """Sweep until that time, and on until every ask has settled."""
        now = 0.0
        while now < until or self._unasked or self.next_deadline() < math.inf:
            next_ask = self._unasked[0][1].asked_at if self._unasked else math.inf
            now = self.next_sweep(now, min(next_ask, until if now < until else math.inf))
            self._submit(now)
            self.sweep(now)
        return self

    def _submit(self, now: float) -> None:
        while self._unasked and self._unasked[0][1].asked_at <= now:
            _, question = self._unasked.popleft()
            ask = steps.accepted(len(self.asks), question.fields, question.asked_at, self.timing)
            self.store(steps.posted(ask, ask.created_at, self.timing))
