"""The messages to the owner and the team. Whatever a caller or a stranger wrote stays text in them.

Each chat service has its own markup, mentions and escapes, and some have no escapes. So a
character that any of them would act on is replaced by its full-width twin, which none does.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from askrelay import counting
from askrelay.words import counted, cut, cut_apart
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
    """To the owner. The link comes first, where no cut can reach it."""
    prompt = _inert(ask.fields.prompt)
    guess = ask.fields.fallback and _inert(ask.fields.fallback)
    votes = sorted(counting.tally(ask.fields, ask.responses), key=lambda row: -row.votes)
    tally = [(_inert(row.answer), row.votes) for row in votes[:ANSWERS_SHOWN]]
    simulated &= ask.question.polled
    so_far = counted(len(ask.responses), "simulated vote" if simulated else "vote")
    put_to_a_vote = ask.question.expires_at

    def lines(length: int) -> Iterator[str]:
        short = cut_apart([*(answer for answer, _ in tally), guess or ""], length // 4)
        yield f"Answer by {_moment(ask.deadline)} at {link}\n"
        yield f"Question: {_quoted(prompt, length)}"
        yield f"{why_asked(ask)} So far: {so_far}" if put_to_a_vote else why_asked(ask)
        if put_to_a_vote:
            yield from (f"{n} for “{short[answer]}”" for answer, n in tally)
        if len(votes) > len(tally):
            yield "and more on the page"
        yield f"The fallback: “{short[guess]}”" if guess else "There is no fallback."

    return _fitted(lines, room) or link


def team_message(ask: AskState, others: int, link: str, room: int) -> str:
    """It goes to a shared channel, so it has no token, no vote and no guess."""
    if others:
        return f"{others + 1:,} new questions wait for your vote at {link}"
    prompt, heading = _inert(ask.fields.prompt), f"Vote by {_moment(ask.deadline)} at {link}\n"
    return _fitted(lambda length: [heading, f"Question: {_quoted(prompt, length)}"], room) or link


def why_asked(ask: AskState) -> str:
    if ask.fields.owner_role == "only":
        return "It is for the owner only, so nobody else was asked."
    if not ask.question.expires_at:
        return "It could not be posted, so nobody else was asked."
    if ask.fields.owner_role == "final":
        return f"The owner decides this: the {ask.fields.voters}'s votes are only advice."
    return f"The {ask.fields.voters} gave no clear answer."


def _fitted(lines: Callable[[int], Iterable[str]], room: int) -> str | None:
    """The longest form that takes at most `room` bytes."""
    forms = ("\n".join(lines(length)) for length in _LENGTHS)
    return next((text for text in forms if len(text.encode()) <= room), None)


def _moment(seconds: float) -> str:
    return f"{utc(seconds):%d %b %H:%M} UTC"


def _inert(text: str) -> str:
    """Masked, on one line, and with nothing that a chat service would act on."""
    line = " ".join(masked(_CONTROLS.sub("", text), personal_data_too=True).split())
    line = _ACTIVE.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), line)
    return _DOT_IN_A_HOST.sub("\N{ONE DOT LEADER}", line)


def _quoted(text: str, length: int) -> str:
    return f"“{cut(text, length)}”"
