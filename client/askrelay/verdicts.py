"""What to know about a verdict before showing it. Whoever shows an answer escapes it."""

from askrelay.models import Ask, AskFields


def overruled(ask: Ask) -> bool:
    """Whether people chose something other than the fallback. False until the ask settles."""
    return ask.latest is not None and ask.latest.overruled


def votes_are_strangers_text(ask: AskFields) -> bool:
    if ask.runoff_of:
        return ask.suggested_by != "team"
    return not ask.options and ask.voters != "team"


def is_strangers_text(ask: AskFields, answer: str | None, by: str) -> bool:
    """An answer from a source that this client does not know is not trusted either."""
    if answer is None or not votes_are_strangers_text(ask):
        return False
    return answer != ask.fallback if ask.runoff_of else by not in ("fallback", "owner")


def answer_is_strangers_text(ask: Ask) -> bool:
    return ask.latest is not None and is_strangers_text(ask, ask.latest.answer, ask.latest.by)
