"""A verdict in a few sentences, which never quote a stranger.

The answer may be the voters', the owner's or the fallback, and the votes may favour another. So a
figure is always about the leader, and stands beside the leader's name.
"""

from collections.abc import Iterator
from functools import partial

from askrelay.counting import same_answer, standing
from askrelay.models import AskFields, Status, TallyRow
from askrelay.verdicts import votes_are_strangers_text
from askrelay.words import counted, cut_apart
from worker.asks.verdict import Count, Verdict

LONGEST_NAME = 60


def summary(count: Count, verdict: Verdict, status: Status, late: int, simulated: bool) -> str:
    """`late` is how many of the votes came after the ask had settled."""
    return " ".join(_sentences(count, verdict, status, late, simulated))


def _sentences(
    count: Count, verdict: Verdict, status: Status, late: int, simulated: bool
) -> Iterator[str]:
    ask, by_owner = count.ask, verdict.by == "owner"
    if status in ("cancelled", "failed") and not by_owner:
        yield "The ask was cancelled." if status == "cancelled" else "The ask failed."
    if status == "expired" and ask.owner_role != "backup" and not by_owner:
        yield "The owner did not answer."
    yield _who_chose(ask, verdict)
    if ask.owner_role == "only" or (by_owner and not count.total):
        return
    rows = [TallyRow(answer=answer, votes=votes) for answer, votes in count.votes.items()]
    yield standing(ask, rows, partial(_leaders_name, ask, verdict))
    undecided = ask.owner_role == "backup" and not (by_owner or verdict.by_vote)
    if undecided and count.leader and count.shortfall:
        yield count.shortfall
    if late:
        yield f"The count includes {counted(late, 'late vote')}."
    if simulated and count.total:
        yield "The votes are simulated."


def _who_chose(ask: AskFields, verdict: Verdict) -> str:
    if verdict.answer is None:
        return "There is no verdict."
    if verdict.by == "fallback":
        return "Your fallback stands."
    if verdict.by == "owner" and not ask.options:
        return "The owner gave the answer."
    is_guess = same_answer(ask, verdict.answer, ask.fallback)
    name = _short(ask, verdict.answer)
    if votes_are_strangers_text(ask):
        name = "your fallback" if is_guess else "a stranger's answer"
    over = " over your fallback" if verdict.by_vote and ask.fallback and not is_guess else ""
    return f"The {verdict.by} chose {name}{over}."


def _short(ask: AskFields, answer: str) -> str:
    """In quotes if its punctuation would break up the sentence around it."""
    name = cut_apart(ask.options or [answer], LONGEST_NAME)[answer]
    return f"“{name}”" if set(name) & set(".,:;?!") else name


def _leaders_name(ask: AskFields, verdict: Verdict, leader: str) -> str:
    is_verdict = same_answer(ask, leader, verdict.answer)
    if not (votes_are_strangers_text(ask) or (is_verdict and verdict.by_vote)):
        return _short(ask, leader)
    if is_verdict:
        return "It"
    if same_answer(ask, leader, ask.fallback):
        return "Your fallback"
    return "Another answer" if verdict.by in ("crowd", "team", "owner") else "A stranger's answer"
