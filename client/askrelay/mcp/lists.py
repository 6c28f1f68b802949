"""What the listing tools return: a few lines for each ask, with the detail one call away.

These have no schema of their own, since every call pays for the tools' schemas.
"""

import json
from typing import Any

from askrelay.mcp import replies
from askrelay.mcp.advice import next_step
from askrelay.models import Ask, Event
from askrelay.verdicts import answer_is_strangers_text, votes_are_strangers_text
from askrelay.words import cut, cut_apart, cut_middle

SHORT, LONG = 100, 300
"""The characters kept of a text: in a list of one's own questions, and in what is recalled."""
MOST_ANSWERS = 5
WHOLE = {"status", "topic", "runoff_of", "from_another_caller", "created_at", "simulated"}

Json = dict[str, Any]


def page(**parts: object) -> Json:
    detail = "Long text is cut. check_human_responses gives a question of your own whole."
    return {"detail": detail, "about_untrusted": replies.WARNING, **parts}


def news(event: Event) -> Json:
    question = listed(event.data) | {"next_step": next_step(event.data)}
    return {"type": event.type, "question": question}


def listed(ask: Ask, most: int = SHORT) -> Json:
    rows = ask.latest.tally if ask.latest and votes_are_strangers_text(ask) else []
    commonest = sorted(rows, key=lambda row: -row.votes)[:MOST_ANSWERS]
    theirs = ask.latest.answer if ask.latest and answer_is_strangers_text(ask) else None
    small = len(json.dumps(ask.metadata, ensure_ascii=False)) <= LONG
    return {
        "question_id": ask.id,
        "prompt": cut_middle(ask.prompt, most),
        "fallback": ask.fallback and cut(ask.fallback, most),
        "metadata": ask.metadata if small else None,
        "current_responses": len(ask.responses),
        "waiting_for": ask.waiting_for.code if ask.waiting_for else None,
        "latest": _latest(ask, most),
        "team_notes": [cut(f"{it.voter}: {it.note}", most) for it in ask.responses if it.note],
        "untrusted": {
            "answer": theirs and cut(theirs, most),
            "answers": [cut(row.answer, most // 3) for row in commonest],
        },
        **ask.model_dump(mode="json", include=WHOLE),
    }


def recalled(ask: Ask) -> Json:
    return listed(ask, LONG)


def _latest(ask: Ask, most: int) -> Json | None:
    """The owner's note stays whole, since it is the lesson."""
    if (whole := replies.latest(ask)) is None:
        return None
    texts = [whole.answer, whole.leader, *(row.answer for row in whole.tally or ())]
    short, shown = cut_apart(filter(None, texts), most), whole.model_dump()
    for row in shown["tally"] or ():
        row["answer"] = short[row["answer"]]
    return shown | {name: short.get(shown[name]) for name in ("answer", "leader")}
