"""The demo's asks, how the simulated people answer them, and the webhooks that must follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scene:
    name: str
    prompt: str
    fields: dict[str, Any]
    expected: list[tuple[str, str]]
    """The type and the answer of each webhook, in order."""
    votes: Sequence[str] = ()
    late_votes: Sequence[str] = ()
    """Cast once the first webhook has arrived. A text ask has a runoff then, and they go to it."""
    owner_says: str | None = None
    """The answer that the owner gives, through the link in their message."""


SCENES = (
    Scene(
        "checkout",
        "A card was declined at checkout. Which message is better?",
        {"options": ["Apologise", "Just state it"], "fallback": "Apologise", "min_responses": 7},
        votes=["Just state it", "Apologise", "Just state it", "Just state it"],
        expected=[("ask.consensus", "Just state it")],
    ),
    Scene(
        "release",
        "A small fix is ready at 5 pm on a Friday. When should it ship?",
        {"options": ["Now", "On Monday"], "fallback": "On Monday", "decide_within_seconds": 6},
        late_votes=["Now"] * 2,
        expected=[("ask.expired", "On Monday"), ("ask.revised", "Now")],
    ),
    Scene(
        "refund",
        "A loyal customer missed the refund window by a day. Refund them?",
        {"options": ["Refund", "Decline"], "owner_role": "final", "ask_owner_seconds": 60},
        votes=["Decline"] * 3,
        owner_says="Refund",
        expected=[("ask.completed", "Refund")],
    ),
    Scene(
        "label",
        "A button keeps an item to buy another day. What should it say?",
        {"fallback": "Add to list", "min_responses": 3},
        votes=["Save for later", "Keep for later", "Maybe later"],
        late_votes=["Save for later"] * 3,
        expected=[("ask.completed", "Add to list"), ("ask.consensus", "Save for later")],
    ),
    Scene(
        "discount",
        "Our largest customer wants 20% off to renew. Do we agree?",
        {"options": ["Agree", "Offer 10%"], "fallback": "Agree", "voters": "team"},
        votes=["Offer 10%", "Agree", "Offer 10%"],
        expected=[("ask.consensus", "Offer 10%")],
    ),
)
