"""A verdict in words, the same at the terminal, in the console, over MCP and in exports.

An answer may have been written by a stranger. Whoever shows these words escapes them.
"""

from askrelay.gist import gist
from askrelay.models import Ask, Result
from askrelay.words import counted

_GUESS = {True: ", as you guessed", False: ", against your guess", None: ""}


def latest(ask: Ask) -> Result | None:
    return ask.revised_result or ask.result


def overruled(ask: Ask) -> bool:
    """Whether the latest verdict, the crowd's or the owner's, is not the caller's guess."""
    if not (result := latest(ask)):
        return False
    if not (result.owner and result.answer and ask.fallback):
        return result.matches_fallback is False
    compared = str if ask.options else gist
    return compared(result.answer) != compared(ask.fallback)


def headline(ask: Ask) -> str | None:
    """The latest verdict for a list, such as "Yes (revised)". None until the ask settles."""
    if not (result := latest(ask)):
        return None
    text = result.answer or disagreement(result) or "no answer"
    return f"{text} ({', '.join(found)})" if (found := marks(ask)) else text


def marks(ask: Ask) -> list[str]:
    """What a reader of the latest answer alone would miss. Holds nothing that a stranger wrote."""
    found = []
    if (result := latest(ask)) and result.source == "fallback":
        found.append("owner" if result.owner else "fallback")
        if differing := disagreement(result):
            found.append(differing)
    return [*found, "revised"] if ask.revised_result else found


def in_full(ask: Ask) -> str | None:
    """The latest verdict as `described`, and marked if it is a revision."""
    if ask.revised_result:
        return f"Revised by late answers: {described(ask.revised_result)}"
    return described(ask.result) if ask.result else None


def described(result: Result) -> str:
    """In full, such as "Yes (the crowd, strong: 100% agree, probability 91%)"."""
    if result.source == "crowd":
        sure = "" if result.probability is None else f", probability {percent(result.probability)}"
        agreement = f"{result.agreement or 0:.0%} agree{sure}{_GUESS[result.matches_fallback]}"
        return f"{result.answer} (the crowd, {result.strength}: {agreement})"
    if result.answer is None:
        return disagreement(result) or f"none ({_shortfall(result)}, and no fallback)"
    whose = "the owner's answer" if result.owner else "your fallback"
    return f"{result.answer} ({whose}; {disagreement(result) or _shortfall(result)})"


def disagreement(result: Result) -> str | None:
    """Such as "5 answers, no agreement", if people differed and none of their answers won."""
    chosen = [row.votes for row in result.tally if row.votes]
    if result.source == "crowd" or len(chosen) < 2:
        return None
    how_much = "no" if result.strength == "split" else "too little"
    return f"{counted(sum(chosen), 'answer')}, {how_much} agreement"


def leader(result: Result) -> str | None:
    """The one answer with the most votes, which `confidence` and `probability` are about."""
    most = max((row.votes for row in result.tally), default=0)
    leaders = [row.answer for row in result.tally if row.votes == most]
    return leaders[0] if most and len(leaders) == 1 else None


def shown(result: Result) -> Result:
    """The result without the figures that are about another answer than its own."""
    if result.answer is not None and result.answer == leader(result):
        return result
    return result.model_copy(update={"confidence": None, "probability": None})


def percent(probability: float) -> str:
    """A chance is never rounded up to a certainty."""
    return f"{min(probability, 0.99):.0%}"


def _shortfall(result: Result) -> str:
    """Why the crowd's answer did not count, when nobody disagreed."""
    if result.strength == "insufficient":
        return "insufficient votes"
    return f"{counted(sum(row.votes for row in result.tally), 'answer')}, not sure enough"
