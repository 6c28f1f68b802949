"""What the listing tools return: a few lines for each ask, with the detail one call away."""

import json
from datetime import datetime
from typing import Any

from pydantic import Field

from askrelay.mcp import replies
from askrelay.mcp.advice import next_step
from askrelay.mcp.replies import WARNING, McpLatest, Plain
from askrelay.models import Ask, Event, Model, Recent, Report, TallyRow, TopicCounts
from askrelay.verdicts import answer_is_strangers_text, votes_are_strangers_text
from askrelay.words import cut, cut_apart, cut_middle

SHORT, LONG = 100, 300
"""The characters kept of a text: in a list of one's own questions, and in what is recalled."""
MOST_ANSWERS = 5


class Excerpts(Model):
    answer: Plain[str | None] = Field(description="The verdict, if a stranger wrote it.")
    answers: list[str] = Field(description="Strangers' commonest texts.")


class Listed(Model):
    question_id: str
    status: str
    prompt: str
    topic: Plain[str | None]
    fallback: Plain[str | None]
    metadata: Plain[dict[str, Any] | None] = Field(description="Null too if it is long.")
    current_responses: int
    waiting_for: Plain[str | None]
    latest: Plain[McpLatest | None] = Field(description="As in check_human_responses.")
    team_notes: Plain[list[str]]
    untrusted: Excerpts
    runoff_of: Plain[str | None]
    from_another_caller: bool
    created_at: datetime
    simulated: bool


class SettledQuestion(Listed):
    next_step: str


class News(Model):
    type: str = Field(description="`ask.<status>` when it settled, or `ask.revised`.")
    question: SettledQuestion


class Listing(Model):
    detail: str = "Long text is cut. check_human_responses gives a question of your own whole."
    about_untrusted: str = WARNING


class OpenList(Listing):
    open: list[Listed]
    more: bool = Field(description="Older ones are open too.")


class NewsPage(Listing):
    settled: list[News]
    next_cursor: str = Field(description="Pass this next time, to get only what is newer.")


class RecallList(Listing):
    recalled: list[Listed]


class Review(Listing, Report):
    topics: Plain[list[TopicCounts]]
    recent: Plain[Recent]
    lessons: list[Listed]  # type: ignore[assignment]


def news(event: Event) -> News:
    question = SettledQuestion(**dict(listed(event.data)), next_step=next_step(event.data))
    return News(type=event.type, question=question)


def listed(ask: Ask, most: int = SHORT) -> Listed:
    rows = ask.latest.tally if ask.latest and votes_are_strangers_text(ask) else []
    commonest = sorted(rows, key=lambda row: -row.votes)[:MOST_ANSWERS]
    theirs = ask.latest.answer if ask.latest and answer_is_strangers_text(ask) else None
    small = len(json.dumps(ask.metadata, ensure_ascii=False)) <= LONG
    shorter = {
        "question_id": ask.id,
        "prompt": cut_middle(ask.prompt, most),
        "fallback": ask.fallback and cut(ask.fallback, most),
        "metadata": ask.metadata if small else None,
        "current_responses": len(ask.responses),
        "waiting_for": ask.waiting_for.code if ask.waiting_for else None,
        "latest": _latest(ask, most),
        "team_notes": [cut(f"{it.voter}: {it.note}", most) for it in ask.responses if it.note],
        "untrusted": Excerpts(
            answer=theirs and cut(theirs, most),
            answers=[cut(row.answer, most // 3) for row in commonest],
        ),
    }
    return Listed.model_validate(dict(ask) | shorter)


def recalled(ask: Ask) -> Listed:
    return listed(ask, LONG)


def _latest(ask: Ask, most: int) -> McpLatest | None:
    """The owner's note stays whole, since it is the lesson."""
    if (whole := replies.latest(ask)) is None:
        return None
    texts = [whole.answer, whole.leader, *(row.answer for row in whole.tally or ())]
    short = cut_apart(filter(None, texts), most)
    rows = [TallyRow(answer=short[row.answer], votes=row.votes) for row in whole.tally or ()]
    named = {name: text and short[text] for name, text in whole if name in ("answer", "leader")}
    return whole.model_copy(update=named | {"tally": whole.tally and rows})
