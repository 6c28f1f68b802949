"""An ask as the relay keeps it. Times are Unix seconds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import quote

from askrelay.latest import STRANGERS_TEXT, answer_is_strangers_text
from askrelay.models import UNSETTLED, Ask, AskFields, Reason, Response, Result, Status, Wait
from askrelay.request import WEEK
from askrelay.words import counted

Step = Literal["submit", "poll", "deliver", "notify"]

BARRED = "FORBIDDEN"
UNAVAILABLE = "SERVICE_UNAVAILABLE"


@dataclass(frozen=True)
class AskState:
    id: str
    fields: AskFields
    created_at: float
    status: Status = "queued"
    question_id: str | None = None
    submitted_at: float | None = None
    expires_at: float | None = None
    settled_at: float | None = None
    closed_at: float | None = None
    """When a read first showed all the answers to be in."""

    responses: list[Response] = field(default_factory=list)
    response_times: list[float] | None = None
    """When a read first showed each of `responses`. None on asks from before this was kept."""
    received: int = 0
    """How many responses were seen, counting those that are not votes."""
    result: Result | None = None
    revised_result: Result | None = None
    error: Reason | None = None
    """Why the ask failed or, while it is queued, why the last try did."""

    next_step: Step | None = None
    due_at: float | None = None
    """When the next step may start or, while it is claimed, when the lease runs out."""
    claimed_at: float | None = None
    settle_by: float | None = None
    """When the sweeper settles the ask, whatever else is going on."""
    open_until: float | None = None
    """Until when the question counts as open; None once it is seen closed, expired or gone."""

    held_at: float | None = None
    """When the ask would have been posted but for the window. Its timeout runs from then."""
    post_by: float | None = None
    """If it was held: after this, too little of its time is left to post it."""
    place_until: float | None = None
    """While it is open: when it gives up its place in the window, unless a response comes."""

    failed_submits: int = 0
    uncertain_submits: int = 0
    give_up_at: float | None = None
    """When to stop retrying a service that has been unavailable since the first try."""
    reads: int = 0
    late_reads: int = 0
    last_read_at: float | None = None
    last_seen_at: float | None = None
    """When a read last succeeded."""
    misses: int = 0
    """How many reads running the service has not found the question."""
    read_error: Reason | None = None
    """Why the latest read failed."""

    text_warnings: list[Reason] | None = None
    """What was found in the prompt and the options when the ask was accepted."""
    reused_from: str | None = None
    """The ask that posts, or posted, the question that this one shares."""
    posted_options: list[str] | None = None
    """If it shares a question: its own options, in the order that the question has them."""
    owner_until: float | None = None
    """While it waits for the owner: when their time runs out."""
    ending: Status | None = None
    """If the owner was asked: how the ask would have ended without that."""

    @property
    def settled(self) -> bool:
        return self.status not in UNSETTLED

    @property
    def verdict_by(self) -> float:
        return self.created_at + (self.fields.decide_within_seconds or math.inf)

    @property
    def decide_by(self) -> float:
        """When the crowd's share of `decide_within_seconds` ends."""
        return self.verdict_by - (self.fields.ask_owner_seconds or 0)

    @property
    def deadline(self) -> float:
        """When the ask expires, unless it has settled before."""
        if self.owner_until:
            return self.owner_until
        if self.expires_at:
            return min(self.decide_by, self.expires_at)
        return min(self.decide_by, self.created_at + WEEK, self.held_until)

    @property
    def held_until(self) -> float:
        """When the timeout of an ask that the window has held runs out."""
        return math.inf if self.held_at is None else self.held_at + self.fields.timeout_seconds

    @property
    def warnings(self) -> list[Reason]:
        may_be_posted = self.question_id or self.uncertain_submits or self.claimed_at
        if (self.ending or self.status) != "expired" or may_be_posted:
            return []
        hurried = self.decide_by <= min(self.held_until, self.created_at + WEEK)
        limit = "decide_within_seconds" if hurried else "timeout_seconds"
        if self.failed_submits:
            why = f"its time ran out after {counted(self.failed_submits, 'failed submit')}"
        elif self.held_at is not None:
            # Raising one of two limits that end together would change nothing.
            together = abs(self.decide_by - self.held_until) < 60
            also = ", if both its timeout and its deadline are raised" if together else ""
            why = (
                "its time ran out while other questions waited for votes (ASKRELAY_MAX_UNDECIDED);"
                f" a longer {limit} helps{also}"
            )
        elif hurried:
            why = "its deadline came first; a longer decide_within_seconds helps"
        else:
            why = "it was queued for a week"
        # The ask that it shares with may yet post it.
        what = "was not posted in time for this ask" if self.reused_from else "was never posted"
        return [Reason(code="NOT_POSTED", message=f"the question {what}: {why}")]

    def view(
        self, *, simulated: bool, app_url: str | None = None, waiting_for: Wait | None = None
    ) -> Ask:
        """The ask as callers see it. `app_url` is where people answer, if that is known."""
        page = self.question_id and f"{app_url}/questions/{quote(self.question_id, safe='')}"
        read_at = utc_or_none(self.claimed_at or self.due_at) if self.next_step == "poll" else None
        if read_at and waiting_for and waiting_for.until:
            read_at = waiting_for.until
        unsafe = answer_is_strangers_text(self.fields, self.revised_result or self.result)
        return Ask(
            **vars(self.fields),
            id=self.id,
            status=self.status,
            question_id=self.question_id,
            responses=self.responses,
            result=self.result,
            revised_result=self.revised_result,
            watching=self.next_step == "poll",
            waiting_for=waiting_for,
            warnings=[*(self.text_warnings or []), *self.warnings, *[STRANGERS_TEXT] * unsafe],
            answer_url=app_url and page,
            reused_from=self.reused_from,
            read_error=self.read_error,
            simulated=simulated,
            uncertain_submits=self.uncertain_submits,
            error=self.error if self.settled else None,
            created_at=utc(self.created_at),
            submitted_at=utc_or_none(self.submitted_at),
            expires_at=utc_or_none(self.expires_at),
            settled_at=utc_or_none(self.settled_at),
            last_read_at=utc_or_none(self.last_seen_at),
            next_read_at=read_at,
        )


Rule = Callable[[AskState], AskState]


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def utc_or_none(seconds: float | None) -> datetime | None:
    return None if seconds is None else utc(seconds)


def clock(seconds: float) -> str:
    return f"{utc(seconds):%Y-%m-%dT%H:%M:%SZ}"
