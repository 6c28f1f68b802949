"""The demo's asks, how the simulated people answer them, and the webhooks that must follow."""

from dataclasses import dataclass

from askrelay import AskRequest


@dataclass(frozen=True)
class Scene:
    name: str
    request: AskRequest
    votes: tuple[int, ...]
    late_votes: tuple[int, ...]
    """Cast only once the ask's first webhook has arrived."""
    expected: tuple[tuple[str, str], ...]
    """The type and the answer of each webhook, in order."""


SCENES = (
    Scene(
        "checkout",
        AskRequest(
            prompt="A card was declined at checkout. Which message is better?",
            options=["Apologise", "Just state it"],
            fallback="Apologise",
            min_responses=7,
        ),
        votes=(1, 0, 1, 1),
        late_votes=(),
        expected=(("ask.consensus", "Just state it"),),
    ),
    Scene(
        "release",
        AskRequest(
            prompt="A small fix is ready at 5 pm on a Friday. When should it ship?",
            options=["Now", "On Monday"],
            fallback="On Monday",
            min_responses=3,
            min_strength="strong",
            decide_within_seconds=6,
        ),
        votes=(),
        late_votes=(0, 0, 0),
        expected=(("ask.expired", "On Monday"), ("ask.revised", "Now")),
    ),
)
