"""What the picture of an ask's votes is drawn from: the tally at each read that brought votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

from askrelay.counting import tally
from askrelay.gist import gist
from askrelay.models import Event, Response, TallyRow
from worker.asks.ask import AskState, utc
from worker.asks.verdict import Count

COLOURS = 10


@dataclass(frozen=True)
class Column:
    at: datetime
    tally: list[TallyRow]
    probability: float | None
    events: list[Event]
    """The verdict, or a revision, if it came after this read and before the next column's."""

    @property
    def votes(self) -> int:
        return sum(row.votes for row in self.tally)


@dataclass(frozen=True)
class Arrivals:
    ask: AskState
    columns: list[Column]
    before_any: list[Event]
    """A verdict that was given with no votes."""

    @classmethod
    def of(cls, ask: AskState, events: Sequence[Event]) -> Self:
        columns = [
            Column(at, tally(ask.fields, votes), Count.of(ask.fields, votes).probability, [])
            for at, votes in _timed(ask)
        ]
        before_any: list[Event] = []
        for event in events:
            earlier = [column for column in columns if column.at <= event.timestamp]
            (earlier[-1].events if earlier else before_any).append(event)
        return cls(ask, columns, before_any)

    def colour(self, answer: str) -> int:
        return self._places.get(self._key(answer), 0) % COLOURS

    @cached_property
    def _places(self) -> dict[str, int]:
        last = self.columns[-1].tally if self.columns else []
        return {self._key(row.answer): place for place, row in enumerate(last)}

    def _key(self, answer: str) -> str:
        """The spelling that stands for a text answer can change as votes arrive."""
        return answer if self.ask.fields.options else gist(answer)


def _timed(ask: AskState) -> list[tuple[datetime, list[Response]]]:
    timed = list(zip(ask.question.response_times or [], ask.responses, strict=False))
    return [
        (utc(read), [vote for at, vote in timed if at <= read])
        for read in sorted({at for at, _ in timed})
    ]
