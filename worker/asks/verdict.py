"""The one rule that says whether an ask's votes decide it, and whether they end its wait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from askrelay.counting import how_sure, same_answer, tally
from askrelay.models import AskFields, By, Response, Strength
from askrelay.probability import LEAST_VOTES


class Verdict(BaseModel, frozen=True):
    """What is stored of `latest`. The rest of that follows from the votes."""

    answer: str | None
    by: By
    note: str | None = None

    @property
    def by_vote(self) -> bool:
        return self.by in ("crowd", "team")


def own_guess(ask: AskFields) -> Verdict:
    return Verdict(answer=ask.fallback, by="fallback" if ask.fallback else "none")


@dataclass(frozen=True)
class Count:
    """An ask's votes, weighed by its rule."""

    ask: AskFields
    votes: Mapping[str, int]
    """By answer. A choice has every option here."""

    @classmethod
    def of(cls, ask: AskFields, responses: Sequence[Response]) -> Self:
        return cls(ask, {row.answer: row.votes for row in tally(ask, responses)})

    def plus(self, answer: str, more: int) -> Self:
        return replace(self, votes={**self.votes, answer: self.votes.get(answer, 0) + more})

    @cached_property
    def total(self) -> int:
        return sum(self.votes.values())

    @cached_property
    def most(self) -> int:
        return max(self.votes.values(), default=0)

    @cached_property
    def margin(self) -> int:
        return self.most - sorted([0, 0, *self.votes.values()])[-2]

    @property
    def leader(self) -> str | None:
        return max(self.votes, key=self.votes.__getitem__) if self.margin else None

    @property
    def probability(self) -> float | None:
        return how_sure(self.ask, list(self.votes.values()))

    @property
    def strength(self) -> Strength:
        ask, most, total = self.ask, self.most, self.total
        if ask.voters == "team":
            strong = most >= ask.quorum and self.margin > 0
        else:
            strong = total >= LEAST_VOTES and most / total >= ask.threshold
        if strong:
            return "strong"
        if 2 * most > total and most >= min(2, ask.min_responses):
            return "weak"
        return "split" if total >= 2 else "insufficient"

    @property
    def shortfall(self) -> str | None:
        """Why the votes do not decide the ask, in a sentence. None if they do."""
        ask, strength = self.ask, self.strength
        if self.total < LEAST_VOTES if ask.min_probability else strength == "insufficient":
            return "That is too few votes to count."
        if ask.min_probability:
            short = f"That is short of the {100 * ask.min_probability:g}% that you asked for."
            return None if self._sure_enough else short
        if strength == "split":
            return "That is no majority."
        if strength == "weak" and ask.min_strength == "strong":
            return "That is short of the strong vote that you asked for."
        if ask.voters == "team" or not ask.fallback or same_answer(ask, self.leader, ask.fallback):
            return None
        # A guess is right more often than not, so a thin lead against it is more often wrong.
        if not ask.options:
            return "A stranger's words replace a fallback only through a runoff."
        if self._sure_enough or self.most == self.total >= ask.min_responses:
            return None
        return f"It takes {ask.sure_enough_at:.0%} to replace a fallback."

    @property
    def verdict(self) -> Verdict:
        if self.shortfall:
            return own_guess(self.ask)
        return Verdict(answer=self.leader, by=self.ask.voters)

    def stops_early(self, to_come: int) -> bool:
        """Is the ask's stop rule met, with this many responses still to come?"""
        ask = self.ask
        if not ask.min_probability:
            by_rule = {"consensus": self.total >= ask.quorum, "decisive": self.margin > to_come}
            if self.strength != "strong" or not by_rule.get(ask.stop):
                return False
        return not self.shortfall

    @property
    def _sure_enough(self) -> bool:
        return (self.probability or 0) >= self.ask.sure_enough_at


def revises(ask: AskFields, told: Verdict, now: Verdict, complete: bool) -> bool:
    """Do late responses change the answer that was given? Only all of the crowd's take one away."""
    if not now.by_vote:
        return told.by_vote and (complete or ask.voters == "team")
    return not told.by_vote or not same_answer(ask, told.answer, now.answer)
