"""What the picture of an ask's votes is drawn from: the tally at each read that brought votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

from askrelay.gist import gist
from askrelay.models import Event, Response, Result
from worker.asks.ask import AskState, utc
from worker.asks.verdict import verdict

COLOURS = 10


@dataclass(frozen=True)
class Column:
    at: datetime
    result: Result
    events: list[Event]
    """The verdict, or a revision, if it came after this read and before the next column's."""

    @property
    def votes(self) -> int:
        return sum(row.votes for row in self.result.tally)


@dataclass(frozen=True)
class Arrivals:
    ask: AskState
    columns: list[Column]
    before_any: list[Event]
    """A verdict that was given with no votes."""

    @classmethod
    def of(cls, ask: AskState, events: Sequence[Event]) -> Self:
        reads = _timed(ask) if ask.question.response_times else _from_events(ask, events)
        columns = [Column(at, verdict(ask.fields, votes), []) for at, votes in reads]
        before_any: list[Event] = []
        for event in events:
            earlier = [column for column in columns if column.at <= event.timestamp]
            (earlier[-1].events if earlier else before_any).append(event)
        return cls(ask, columns, before_any)

    def colour(self, answer: str) -> int:
        return self._places.get(self._key(answer), 0) % COLOURS

    @cached_property
    def _places(self) -> dict[str, int]:
        last = self.columns[-1].result.tally if self.columns else []
        return {self._key(row.answer): place for place, row in enumerate(last)}

    def _key(self, answer: str) -> str:
        """The spelling that stands for a text answer can change as votes arrive."""
        return answer if self.ask.fields.options else gist(answer)


def _timed(ask: AskState) -> list[tuple[datetime, list[Response]]]:
    timed = list(zip(ask.question.response_times or [], ask.responses, strict=True))
    return [
        (utc(read), [vote for at, vote in timed if at <= read])
        for read in sorted({at for at, _ in timed})
    ]


def _from_events(ask: AskState, events: Sequence[Event]) -> list[tuple[datetime, list[Response]]]:
    """An older ask's votes have no times. Its events still hold the votes of their moments."""
    known = [(event.timestamp, event.data.responses) for event in events]
    known.append((utc(ask.question.seen_at or ask.created_at), ask.responses))
    reads: list[tuple[datetime, list[Response]]] = []
    for at, votes in known:
        if len(votes) > (len(reads[-1][1]) if reads else 0):
            reads.append((at, votes))
    return reads
