"""The message to the owner. Whatever a caller or a stranger wrote stays text in it.

Each chat service has its own markup, mentions and escapes, and some have no escapes. So a
character that any of them would act on is replaced by its full-width twin, which none does.
"""

import re

from askrelay import counting
from askrelay.words import counted
from worker.asks.ask import AskState, utc
from worker.privacy.masking import masked

TITLE = "A question needs your answer"
ANSWERS_SHOWN = 10

_LENGTHS = (1000, 500, 250, 120, 60, 30)
"""How much of the prompt to show. Each answer gets a quarter as much."""
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069]")
_ACTIVE = re.compile(
    r"""
    [<>@*~`|\\]                  # mentions, tags and emphasis
    | (?<![^\W_])_ | _(?![^\W_]) # emphasis, but not snake_case
    | (?<=\])\( | :(?=//)        # links
    | (?<!\w)/(?=[a-zA-Z])       # Telegram's commands
    | &(?=\#?\w+;)               # entities
    """,
    re.VERBOSE,
)
_DOT_IN_A_HOST = re.compile(r"(?<=\w)\.(?=[^\W\d]{2})|(?<=\d)\.(?=\d+\.\d+\.\d)")
_TO_FULL_WIDTH = 0xFEE0


def message(ask: AskState, link: str, room: int, *, simulated: bool) -> str:
    """At most `room` bytes, or else the link alone. It comes first, where no cut can reach it."""
    prompt = _inert(ask.fields.prompt)
    guess = ask.fields.fallback and _inert(ask.fields.fallback)
    votes = sorted(counting.tally(ask.fields, ask.responses), key=lambda row: -row.votes)
    tally = [(_inert(row.answer), row.votes) for row in votes[:ANSWERS_SHOWN]]
    so_far = counted(len(ask.responses), "simulated vote" if simulated else "vote")
    for length in _LENGTHS:
        lines = [
            f"Answer by {utc(ask.owner_until or 0):%d %b %H:%M} UTC at {link}",
            "",
            f"Question: {_quoted(prompt, length)}",
            f"{why_asked(ask)} So far: {so_far}" if ask.question_id else why_asked(ask),
            *(f"{n} for {_quoted(answer, length // 4)}" for answer, n in tally if ask.question_id),
            *(["and more on the page"] if len(votes) > len(tally) else []),
            f"The caller's guess: {_quoted(guess, length // 4) if guess else 'none'}",
        ]
        if len((text := "\n".join(lines)).encode()) <= room:
            return text
    return link


def why_asked(ask: AskState) -> str:
    if ask.fields.owner_role == "only":
        return "It is for the owner only, so nobody else was asked."
    if not ask.question_id:
        return "It could not be posted, so nobody else was asked."
    if ask.fields.owner_role == "final":
        return "The owner decides this: the crowd's votes are only advice."
    return "The crowd gave no clear answer."


def _inert(text: str) -> str:
    """Masked, on one line, and with nothing that a chat service would act on."""
    line = " ".join(masked(_CONTROLS.sub("", text)).split())
    line = _ACTIVE.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), line)
    return _DOT_IN_A_HOST.sub("\N{ONE DOT LEADER}", line)


def _quoted(text: str, length: int) -> str:
    return f"“{text}”" if len(text) <= length else f"“{text[:length]}…”"
