"""Failures that a person can mend, each worded as one line for that person."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from askrelay.request import Problem


class SetupError(Exception):
    """The relay cannot start or go on as it is set up. The message says what to change."""


class DatabaseDown(SetupError):
    """The database did not answer. Trying again later may work."""


@contextmanager
def exit_in_one_line() -> Iterator[None]:
    """For code that the `celery` command runs too, which would show a traceback."""
    try:
        yield
    except SetupError as error:
        raise SystemExit(f"askrelay: {error}") from None


class Refusal(Exception):
    """A caller's request that will not be carried out. Nothing was stored."""

    status: int
    code: str

    def __init__(self, message: str, **details: object) -> None:
        super().__init__(message)
        self.details = details


class Invalid(Refusal):
    status, code = 422, "VALIDATION_ERROR"

    @classmethod
    def of(cls, problems: Sequence["Problem"]) -> Self:
        return cls(
            "; ".join(map(str, problems[:5])),
            field=problems[0].field,
            problems=[problem.model_dump() for problem in problems[:100]],
        )


class Unauthenticated(Refusal):
    status, code = 401, "UNAUTHORIZED"


class Forbidden(Refusal):
    status, code = 403, "FORBIDDEN"


class NoSuchRecord(Refusal):
    status, code = 404, "NOT_FOUND"


class KeyReused(Refusal):
    status, code = 409, "IDEMPOTENCY_CONFLICT"


class AlreadySettled(Refusal):
    status, code = 409, "ALREADY_SETTLED"


class TooEarly(Refusal):
    status, code = 409, "NOT_SETTLED"


class VotingOver(Refusal):
    status, code = 409, "VOTING_OVER"


class NothingToVoteOn(Refusal):
    status, code = 409, "NOTHING_TO_VOTE_ON"


class NoCallback(Refusal):
    status, code = 409, "NO_CALLBACK"


class TooLarge(Refusal):
    status, code = 413, "TOO_LARGE"


class LimitReached(Refusal):
    status, code = 429, "TOO_MANY"
