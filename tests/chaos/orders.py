"""What the callers ask, and what the crowd, the team and the owner will do about it."""

import random
from dataclasses import dataclass, field, replace

OPTIONS = ["Apologise", "Just state it", "Say nothing"]
OWNERS_ANSWER = OPTIONS[-1]
"""No crowd agrees on this one, and it is nobody's fallback."""
MEMBERS = ["Ann", "Bob", "Cy", "Di", "Ed"]
PRIVATE = "Between us"
"""Every prompt, note and suggestion of the team's starts with this."""
STORIES = {
    "agrees": 45,
    "has a minute": 5,
    "is split": 4,
    "leans": 4,
    "is silent": 6,
    "is late": 7,
    "is cancelled on": 5,
    "is shared": 4,
    "is shared with the owner": 2,
    "races the owner": 9,
    "advises the owner": 4,
    "is not asked": 3,
    "is corrected": 4,
    "suggests": 4,
    "the team votes": 4,
    "the team hurries": 3,
    "the team suggests": 2,
}
"""What becomes of an ask, and how often. Unless it says "the team", it is about the crowd."""
ROLES = {"races the owner": "backup", "advises the owner": "final", "is not asked": "only"}
DECIDE_WITHIN = {
    "is silent": 3,
    "is late": 3,
    "is corrected": 3,
    **dict.fromkeys(ROLES, 6),
    "is shared in a hurry": 3,
    "agrees in a hurry": 300,
    "the team hurries": 3,
}
OWNERS_SECONDS = 3
SHARING = 3
"""How many asks want each shared question."""


@dataclass
class Vote:
    """A member's. `answer` is an option's index or a text, and `reply` is as in `Order.replies`."""

    delay: float
    answer: int | str
    note: str
    reply: int | None = None


@dataclass
class Order:
    """`id` is the ask's, once the relay has accepted it.

    `votes` are the crowd's, and `ballots` has each member's in turn. `acts` are what the caller
    does next, each after a delay. `replies` has their last statuses, or None where an earlier try
    may have gone through unseen. `runoffs` has the status and the id that each such request got.
    """

    prompt: str
    story: str
    votes: list
    delay: float
    fallback: str | None = None
    options: list | None = field(default_factory=OPTIONS.copy)
    ballots: dict = field(default_factory=dict)
    acts: dict = field(default_factory=dict)
    copy: int = 0
    id: str | None = None
    placed_at: float | None = None
    replies: dict = field(default_factory=dict)
    runoffs: list = field(default_factory=list)

    def fields(self, callback_url):
        return {
            "prompt": self.prompt,
            "options": self.options,
            "fallback": self.fallback,
            **({"voters": "team"} if self.ballots else {"min_responses": 3}),
            "timeout_seconds": 60 if self.story == "has a minute" else 3600,
            "decide_within_seconds": DECIDE_WITHIN.get(self.story),
            "ask_owner_seconds": OWNERS_SECONDS if self.story in ROLES else None,
            "owner_role": ROLES.get(self.story),
            "reuse_within_seconds": 86400 if "is shared" in self.story else None,
            "callback_url": callback_url,
            "idempotency_key": f"{self.prompt} {self.copy}",
        }


def draw_orders(seed, count, stories=STORIES):
    """Each story comes once before any is repeated, so that a short run has them all."""
    rng, orders, untold = random.Random(seed), [], list(stories)
    while len(orders) < count:
        story = untold.pop() if untold else rng.choices(list(stories), list(stories.values()))[0]
        orders += _draw(rng, f"Which message is better? (number {len(orders)})", story)
    return orders[:count]


def draw_runoff(first):
    """The same people vote. The relay chooses the options."""
    story = "the team votes" if first.ballots else "agrees"
    prompt = first.prompt.removeprefix(f"{PRIVATE}: ").replace("message", "suggestion")
    (order,) = _draw(random.Random(first.prompt), prompt, story)
    return replace(order, fallback=first.fallback, options=None)


def _draw(rng, prompt, story):
    votes = [rng.randrange(len(OPTIONS) - 1)] * 3
    order = Order(prompt, story, votes, rng.uniform(0, 2), rng.choice([None, *OPTIONS[:-1]]))
    if "the team" in story:
        order.prompt, order.votes = f"{PRIVATE}: {prompt}", []
        order.ballots = {name: _ballot(rng, name, story) for name in MEMBERS}
    match story:
        case "is split":
            order.votes = [0, 1, 2]
        case "leans":
            order.votes, order.fallback = [0, 1, 0], OPTIONS[1]
        case "is silent":
            order.votes = []
        case "is late":
            order.delay = rng.uniform(3, 5)
        case "is cancelled on":
            order.votes, order.acts = [], _leaving(rng)
        case "races the owner":
            order.delay = rng.uniform(2, 9)
            racers = rng.choice([[], ["resolve"], ["resolve"], ["resolve", "cancel"], ["cancel"]])
            at = rng.uniform(2, DECIDE_WITHIN[story] + 0.5)
            order.acts = {act: at + rng.uniform(0, 0.05) for act in racers}
        case "advises the owner" | "is not asked":
            order.acts = rng.choice([{}, {"resolve": rng.uniform(0, 6)}])
        case "is corrected":
            order.delay, order.acts = rng.uniform(0, 7), {"correct": rng.uniform(2, 7)}
        case "suggests":
            order.options, order.fallback, order.votes = None, "Save", ["Keep", "Stash", "Keep"]
        case "the team suggests":
            order.options, order.fallback = None, "Save"
        case "is shared":
            group = [replace(order, copy=copy, replies={}) for copy in range(SHARING)]
            group[-1].story = rng.choice([story, "is shared in a hurry"])
            rng.choice([group[0], group[0], group[-1]]).acts = _leaving(rng)
            return group
        case "is shared with the owner":
            group = [replace(order, copy=copy, replies={}) for copy in range(SHARING)]
            # One of the two is taken, whether or not the crowd has decided by then.
            rng.choice(group).acts = {"resolve or correct": rng.uniform(0, 6)}
            return group
    return [order]


def _ballot(rng, name, story):
    """A third of the members change their vote."""
    votes = []
    for number in range(rng.choice([1, 1, 2])):
        said = f"{PRIVATE}: {name}'s choice {number}"
        answer = said if "suggests" in story else rng.choice([0, 0, 1, 1, 2])
        votes.append(Vote(rng.uniform(0, 4), answer, note=said))
    return votes


def _leaving(rng):
    return {rng.choice(["cancel", "delete"]): rng.choice([0, rng.uniform(0, 2)])}
