"""Everything that the client raises."""

from collections.abc import Sequence

from askrelay.models import Ask
from askrelay.request import Problem


class AskRelayError(Exception):
    """The base of the rest. `code` is the relay's error code, if the relay gave one."""

    def __init__(
        self, message: str, code: str | None = None, problems: Sequence[Problem] = ()
    ) -> None:
        super().__init__(message)
        self.code = code
        self.problems = list(problems)
        """What is wrong, field by field."""
        self.asks: list[Ask] = []
        """The asks that the call had already made. They go on, whatever happened to the call."""
        self.retried = False
        """The request was sent more than once, so an earlier try may have been carried out."""


class InvalidRequest(AskRelayError):
    """Something that was passed in is not allowed."""

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> "InvalidRequest":
        return cls("; ".join(map(str, problems[:10])), "VALIDATION_ERROR", problems)


class Unauthorized(AskRelayError):
    """The key is missing, wrong or revoked."""


class NotFound(AskRelayError):
    """There is no such ask or event, or it is another caller's."""


class Conflict(AskRelayError):
    """The idempotency key belongs to a different ask, or the ask or event is in the wrong state."""


class TooMany(AskRelayError):
    """One of the relay's limits held for as long as the client kept trying."""


class Unavailable(AskRelayError):
    """The relay could not be reached, or failed, for as long as the client kept trying."""


class NotSettled(AskRelayError):
    """Time ran out first. `asks` holds those that are still going."""


class InvalidWebhook(AskRelayError):
    """The request is not a fresh event, signed with this secret."""
