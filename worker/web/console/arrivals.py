"""What the picture of an ask's votes is drawn from: the tally at each read that brought votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from askrelay.counting import tally
from askrelay.models import Event, TallyRow
from askrelay.text import normalized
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


class Arrivals:
    def __init__(self, ask: AskState, events: Sequence[Event]) -> None:
        self._fields = ask.fields
        self.columns: list[Column] = []
        self.before_any: list[Event] = []
        """A verdict that was given with no votes."""
        timed = list(zip(ask.question.response_times or [], ask.responses, strict=False))
        for read in sorted({at for at, _ in timed}):
            votes = [vote for at, vote in timed if at <= read]
            probability = Count.of(ask.fields, votes).probability
            self.columns.append(Column(utc(read), tally(ask.fields, votes), probability, []))
        for event in events:
            earlier = [column for column in self.columns if column.at <= event.timestamp]
            (earlier[-1].events if earlier else self.before_any).append(event)
        last = self.columns[-1].tally if self.columns else []
        self._places = {self._key(row.answer): place for place, row in enumerate(last)}

    def colour(self, answer: str) -> int:
        return self._places.get(self._key(answer), 0) % COLOURS

    def _key(self, answer: str) -> str:
        """The spelling that stands for a text answer can change as votes arrive."""
        return answer if self._fields.options else normalized(answer)
