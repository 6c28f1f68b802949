"""Asks on their way out: checked, given a key, and packed into batches."""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict, TypeVar

from pydantic import ValidationError

from askrelay.errors import AskRelayError, InvalidRequest
from askrelay.models import (
    AskFields,
    AskType,
    Audience,
    MinStrength,
    Model,
    OwnerRole,
    Stop,
    Voters,
)
from askrelay.request import MAX_BATCH, AskRequest, Problem, problems, without_password

BATCH_BYTES = 1_000_000
"""Far below the relay's own limit, so that a batch also passes a proxy's usual 1 MiB."""
FROM_THE_TEAM = {"min_responses", "quorum", "timeout_seconds"}
"""The fields that have other defaults in a team's ask, which the relay fills in."""

AskLike = AskRequest | Mapping[str, Any]
M = TypeVar("M", bound=Model)


class DecideOptions(TypedDict, total=False):
    type: AskType | None
    voters: Voters | None
    audience: Sequence[Audience] | None
    min_responses: int | None
    timeout_seconds: int | None
    fallback: str | None
    stop: Stop | None
    threshold: float | None
    quorum: int | None
    min_strength: MinStrength | None
    callback_url: str | None
    metadata: dict[str, Any] | None
    idempotency_key: str | None
    min_probability: float | None
    reuse_within_seconds: int | None
    ask_owner_seconds: int | None
    owner_role: OwnerRole | None
    mask: bool | None
    topic: str | None
    callback_headers: dict[str, str] | None


class AskOptions(DecideOptions, total=False):
    decide_within_seconds: int | None


def checked(kind: type[M], given: object) -> M:
    if isinstance(given, Mapping):
        given = {name: list(v) if isinstance(v, tuple) else v for name, v in given.items()}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InvalidRequest.of(problems(error)) from None


def differences(request: AskRequest, stored: AskFields) -> list[str]:
    """The fields in which a stored ask is not what this request would make, its key aside."""
    relays_choice = {"voters", "reuse_within_seconds"}
    if stored.voters == "team":
        relays_choice |= FROM_THE_TEAM
    ignored = {"idempotency_key", *(relays_choice - request.model_fields_set)}
    wanted = dict(request, callback_url=without_password(request.callback_url))
    names = (name for name in AskFields.model_fields if name not in ignored)
    return [name for name in names if wanted[name] != getattr(stored, name)]


def encode(ask: AskLike) -> bytes:
    """The ask as JSON, always with an idempotency key: that is what makes a retry safe."""
    request = checked(AskRequest, ask)
    keyed = request.model_copy(
        update={"idempotency_key": request.idempotency_key or str(uuid.uuid4())}
    )
    return keyed.model_dump_json(exclude_unset=True).encode()


def batches(asks: Iterable[AskLike]) -> list[bytes]:
    """The bodies to send. Every ask is checked before any is returned."""
    groups, size, found = list[list[bytes]](), 0, list[Problem]()
    for index, ask in enumerate(asks):
        try:
            body = encode(ask)
        except InvalidRequest as error:
            found += [_at(index, problem.field, problem) for problem in error.problems]
            continue
        if not groups or len(groups[-1]) == MAX_BATCH or size + len(body) > BATCH_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(body)
        size += len(body) + 1
    if found:
        raise InvalidRequest.of(found)
    return [b'{"asks":[' + b",".join(group) + b"]}" for group in groups]


def place_in_batch(problem: Problem) -> tuple[int, str] | None:
    """Split a field path such as `asks[2].prompt` into the ask's index and its own field."""
    path = re.fullmatch(r"asks\[(\d+)\]\.(.+)", problem.field)
    return (int(path[1]), path[2]) if path else None


@contextmanager
def counting_from(offset: int) -> Iterator[None]:
    """The relay counts `asks[n]` within one batch; the caller counts over all of them."""
    try:
        yield
    except AskRelayError as error:
        for number, problem in enumerate(error.problems):
            if offset and (place := place_in_batch(problem)):
                error.problems[number] = _at(place[0] + offset, place[1], problem)
        if offset and error.problems:
            error.args = InvalidRequest.of(error.problems).args
        raise


def _at(index: int, field: str, problem: Problem) -> Problem:
    return Problem(field=f"asks[{index}].{field}", message=problem.message)
