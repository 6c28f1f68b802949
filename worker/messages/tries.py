"""Telling people that an ask waits for them: what a try came to, and what follows it."""

from dataclasses import dataclass
from typing import Literal

from askrelay.words import span

Recipient = Literal["owner", "team"]
MessageStatus = Literal["held", "pending", "delivered", "failed", "unsent"]
"""A message is `held` while the owner has too many others to answer. It is `unsent` if there was
no target, or if its ask settled before the first try."""

SHORTEST_WAIT = 1
LONGEST_WAIT = 600


@dataclass(frozen=True)
class Notified:
    """`reached` has the key of each target, or chat in one, that has taken the message."""

    reached: frozenset[str]
    error: str | None = None


@dataclass(frozen=True)
class MessageState:
    ask_id: str
    recipient: Recipient
    status: MessageStatus
    tries: int
    due_at: float | None
    error: str | None
    """Why the latest try fell short. It quotes neither a target's URL nor the message."""
    reached_any: bool


def after_try(
    notified: Notified, tries: int, until: float | None, now: float
) -> tuple[MessageStatus, float | None]:
    """The message's status after its `tries`-th try, and when the next one is due.

    Waits double from 2 s, but none takes more than a quarter of the time that is left.
    """
    if not notified.error:
        return ("delivered" if notified.reached else "unsent"), None
    if until is None:
        return "failed", None
    wait = min(2**tries, LONGEST_WAIT, (until - now) / 4)
    return "pending", now + max(wait, SHORTEST_WAIT)


def described(message: MessageState, now: float) -> str:
    whose = f"the {message.recipient}'s message"
    why = f" ({message.error})" if message.error else ""
    partly = message.error and message.reached_any and "reached only some targets"
    if message.due_at is None:
        return f"{whose}: {partly or message.status}{why}"
    return f"{whose}: {partly or 'not delivered'}{why}, next try in {span(message.due_at - now)}"
