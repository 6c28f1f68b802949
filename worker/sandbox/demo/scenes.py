"""The demo's asks, how the simulated people answer them, and the webhooks that must follow."""

from dataclasses import dataclass

from askrelay import AskRequest


@dataclass(frozen=True)
class Scene:
    name: str
    request: AskRequest
    votes: tuple[int | str, ...]
    """Each is an option's index, or an answer."""
    late_votes: tuple[int | str, ...]
    """Cast only once the ask's first webhook has arrived."""
    expected: tuple[tuple[str, str], ...]
    """The type and the answer of each webhook, in order."""
    owner_says: str | None = None
    """The answer that the owner gives, through the link in their message."""
    runoff_without: tuple[str, ...] | None = None
    """If set, a runoff follows the first webhook, and the late votes are cast in it."""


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
    Scene(
        "refund",
        AskRequest(
            prompt="A loyal customer missed the refund window by a day. Refund them?",
            options=["Refund", "Decline"],
            fallback="Decline",
            min_responses=3,
            ask_owner_seconds=60,
            owner_role="final",
        ),
        votes=(1, 1, 1),
        late_votes=(),
        expected=(("ask.completed", "Refund"),),
        owner_says="Refund",
    ),
    Scene(
        "label",
        AskRequest(
            prompt="A button keeps an item to buy another day. What should it say?",
            fallback="Add to list",
            min_responses=3,
        ),
        votes=("Save for later", "Keep for later", "Who even cares"),
        late_votes=("Save for later",) * 3,
        expected=(("ask.completed", "Add to list"), ("ask.consensus", "Save for later")),
        runoff_without=("Who even cares",),
    ),
)
