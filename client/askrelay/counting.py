"""Counting an ask's responses, and saying how they stand."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from askrelay.models import AskFields, Response, TallyRow
from askrelay.probability import probability
from askrelay.text import normalized
from askrelay.words import percent


def tally(ask: AskFields, votes: Sequence[Response]) -> list[TallyRow]:
    """Options come in their order. Texts come commonest first, each in its commonest spelling."""
    if ask.options:
        counts = Counter(vote.answer for vote in votes)
        return [TallyRow(answer=option, votes=counts[option]) for option in ask.options]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for vote in votes:
        spellings[normalized(vote.answer)][vote.answer.strip()] += 1
    rows = [
        TallyRow(answer=max(sorted(alike), key=alike.__getitem__), votes=alike.total())
        for alike in spellings.values()
    ]
    return sorted(rows, key=lambda row: (-row.votes, row.answer))


def same_answer(ask: AskFields, one: str | None, other: str | None) -> bool:
    if one is None or other is None:
        return False
    return one == other if ask.options else normalized(one) == normalized(other)


def leader(rows: Sequence[TallyRow]) -> str | None:
    most = max((row.votes for row in rows), default=0)
    leaders = [row.answer for row in rows if row.votes == most]
    return leaders[0] if most and len(leaders) == 1 else None


def how_sure(ask: AskFields, counts: Sequence[int]) -> float | None:
    """Text has no fixed set of answers, and a team is no sample of a larger crowd."""
    return probability(counts) if ask.options and ask.voters != "team" else None


def standing(ask: AskFields, rows: Sequence[TallyRow], name: Callable[[str], str]) -> str:
    """Such as "It led 4-1, so we are 89% sure." `name` says what to call the leader."""
    counts = sorted((row.votes for row in rows if row.votes), reverse=True)
    if not counts:
        return "No votes are in."
    score = "-".join(map(str, counts if counts[1:] else [*counts, 0]))
    if (ahead := leader(rows)) is None:
        all_differ = not ask.options and counts[0] == 1
        return (
            f"The {len(counts)} answers differ." if all_differ else f"The votes were tied, {score}."
        )
    if ask.voters == "team":
        return f"{name(ahead)} had {counts[0]} of {ask.min_responses} possible votes."
    if (chance := how_sure(ask, [row.votes for row in rows])) is None:
        return f"{name(ahead)} led {score}."
    rounds_up_to_it = chance < ask.sure_enough_at <= round(chance, 2)
    sure = f"{chance:.2%}" if rounds_up_to_it else percent(chance)
    # Beside another answer's verdict, it must be plain what we are sure of.
    of_what = "" if name(ahead) == "It" else " of that lead"
    return f"{name(ahead)} led {score}, so we are {sure} sure{of_what}."
