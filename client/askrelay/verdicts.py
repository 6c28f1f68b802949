"""What goes with `Ask.latest`: the `Result` behind it, and shorter and longer words for it.

An answer may have been written by a stranger. Whoever shows these words escapes them.
"""

from typing import Any

from askrelay import latest as standing
from askrelay.models import Ask, Result
from askrelay.words import counted
from askrelay.words import percent as percent

_GUESS = {True: ", as you guessed", False: ", against your guess", None: ""}


def latest(ask: Ask) -> Result | None:
    return ask.revised_result or ask.result


def overruled(ask: Ask) -> bool:
    """Whether the latest verdict, the crowd's or the owner's, is not the caller's guess."""
    answer = ask.latest.answer if ask.latest else None
    return bool(answer and ask.fallback) and not standing.same_answer(ask, answer, ask.fallback)


def headline(ask: Ask) -> str | None:
    """The latest verdict for a list, such as "Yes (revised)". None until the ask settles."""
    if not (result := latest(ask)):
        return None
    text = result.answer or disagreement(result) or "no answer"
    return f"{text} ({', '.join(found)})" if (found := marks(ask)) else text


def marks(ask: Ask) -> list[str]:
    """What a reader of the latest answer alone would miss. Holds nothing that a stranger wrote."""
    by = str(ask.latest and ask.latest.by)
    found = [by] if by in ("owner", "fallback") else []
    return [*found, "revised"] if ask.revised_result else found


def in_full(ask: Ask) -> str | None:
    """The latest answer, and its summary."""
    if not (now := ask.latest):
        return None
    return f"{now.answer} ({now.summary})" if now.answer else now.summary


def described(result: Result) -> str:
    """A result by itself, such as "Yes (the crowd, strong: 100% agree, probability 91%)"."""
    if result.source == "crowd":
        sure = "" if result.probability is None else f", probability {percent(result.probability)}"
        agreement = f"{result.agreement or 0:.0%} agree{sure}{_GUESS[result.matches_fallback]}"
        return f"{result.answer} (the crowd, {result.strength}: {agreement})"
    if result.answer is None:
        return disagreement(result) or "none"
    return f"{result.answer} ({'the owner' if result.owner else 'your fallback'})"


def disagreement(result: Result) -> str | None:
    """Such as "5 answers, no agreement", if people differed and nobody decided."""
    chosen = [row.votes for row in result.tally if row.votes]
    if result.source == "crowd" or result.owner or len(chosen) < 2 or result.strength == "strong":
        return None
    how_much = "no" if result.strength == "split" else "too little"
    return f"{counted(sum(chosen), 'answer')}, {how_much} agreement"


def leader(result: Result) -> str | None:
    """The one answer with the most votes, which the result's figures are about."""
    return standing.leader(result.tally)


def shown(result: Result) -> Result:
    """The result without the figures that are about another answer than its own."""
    if result.answer is not None and result.answer == leader(result):
        return result
    return result.model_copy(update={"agreement": None, "confidence": None, "probability": None})


def shown_fields(result: Result) -> dict[str, Any]:
    """The fields of `shown`, less a `strength` that is another answer's."""
    own = shown(result)
    anothers = own is not result and result.strength in ("strong", "weak")
    return own.model_dump(mode="json") | ({"strength": None} if anothers else {})
