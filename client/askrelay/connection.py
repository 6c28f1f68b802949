"""One call to the relay: how it is sent and retried, and what its failure is called."""

import logging
import math
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
from pydantic import ValidationError

from askrelay import errors
from askrelay.models import TOLERANT, ErrorReply, Model
from askrelay.request import Problem

CONNECT_TIMEOUT = 5
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 5.0

REFUSALS: dict[int, type[errors.AskRelayError]] = {
    401: errors.Unauthorized,
    403: errors.Unauthorized,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.InvalidRequest,
    422: errors.InvalidRequest,
    429: errors.TooMany,
}
PASSING = errors.Unavailable, errors.TooMany

log = logging.getLogger("askrelay.client")
M = TypeVar("M", bound=Model)
Query = dict[str, Any]


@dataclass(frozen=True)
class Connection:
    """`send` and `sleep` are all the I/O that a client does, so they are all that differs.

    `send` raises TimeoutError once the seconds that it is given have passed.
    """

    http: httpx.Client | httpx.AsyncClient
    send: Callable[[httpx.Request, float], Awaitable[httpx.Response]]
    sleep: Callable[[float], Awaitable[None]]
    timeout: float
    retry_for: float
    cutoff: float = math.inf
    """On the monotonic clock: no call outlasts it, even one to a relay that hangs."""

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf or not self.retry_for >= 0:
            raise errors.InvalidRequest("timeout must be above 0 seconds, and retry_for 0 or more")

    async def get(self, reply: type[M], path: str, until: float | None = None, **query: Any) -> M:
        given = {name: value for name, value in query.items() if value is not None}
        return self._parse(reply, await self._call("GET", path, None, given, until))

    async def post(self, reply: type[M], path: str, body: bytes = b"") -> M:
        return self._parse(reply, await self._call("POST", path, body, {}))

    async def delete(self, path: str) -> None:
        if (await self._call("DELETE", path, None, {})).status_code != 204:
            raise errors.AskRelayError(f"{self._where} did not answer as a relay does")

    async def _call(
        self, method: str, path: str, body: bytes | None, query: Query, until: float | None = None
    ) -> httpx.Response:
        """Send until it works or the monotonic clock says `until`. Any call is safe to repeat."""
        pause = FIRST_PAUSE
        while True:
            if until is not None and "wait" in query:
                query["wait"] = round(max(min(query["wait"], until - time.monotonic()), 0), 3)
            request = self._request(method, path, body, query)
            try:
                response = await self.send(request, max(self.cutoff - time.monotonic(), 0))
                if response.is_success:
                    return response
                failure, asked_for = self._failure(response), _retry_after(response)
            except (httpx.RequestError, TimeoutError) as error:
                cause = str(error) or type(error).__name__
                failure = errors.Unavailable(f"cannot reach the relay at {self._where}: {cause}")
                asked_for = 0
            if until is None:
                until = time.monotonic() + self.retry_for
            left = until - time.monotonic()
            # The random part keeps callers that were refused together from returning together.
            delay = min(asked_for + pause * random.uniform(0.5, 1), left)
            passing = isinstance(failure, PASSING)
            if not passing or left <= asked_for or time.monotonic() + delay >= self.cutoff:
                failure.retried = pause > FIRST_PAUSE
                raise failure
            log.info("%s; trying again", failure)
            await self.sleep(delay)
            pause = min(pause * 2, LONGEST_PAUSE)

    def _request(self, method: str, path: str, body: bytes | None, query: Query) -> httpx.Request:
        longest = self.timeout + query.get("wait", 0)
        timeout = httpx.Timeout(longest, connect=min(self.timeout, CONNECT_TIMEOUT))
        try:
            return self.http.build_request(
                method, path, content=body, params=query, timeout=timeout
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise errors.InvalidRequest(f"this cannot be sent in a URL: {error}") from None

    def _failure(self, response: httpx.Response) -> errors.AskRelayError:
        status = response.status_code
        kind = errors.Unavailable if status >= 500 else REFUSALS.get(status, errors.AskRelayError)
        try:
            error = ErrorReply.model_validate_json(response.content).error
        except ValidationError:
            # A proxy's page, or another program's: its 404 says nothing about any ask.
            kind = kind if issubclass(kind, PASSING) else errors.AskRelayError
            return kind(f"{self._where} answered HTTP {status}, and not as a relay does")
        # A wrong URL gives a 404 too, so say where it came from.
        where = f" (at {self._where})" if status == 404 else ""
        return kind(error.message + where, error.code, _problems(error.details or {}))

    def _parse(self, reply: type[M], response: httpx.Response) -> M:
        try:
            return reply.model_validate_json(response.content, context=TOLERANT)
        except ValidationError as error:
            raise errors.AskRelayError(f"{self._where} did not answer as a relay does") from error

    @property
    def _where(self) -> str:
        return str(self.http.base_url.copy_with(userinfo=b"")).rstrip("/")


def _retry_after(response: httpx.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if re.fullmatch(r"[0-9]{1,9}", seconds) else 0


def _problems(details: Mapping[str, Any]) -> list[Problem]:
    if differing := details.get("differing"):
        message = f"already used for an ask with a different {', '.join(differing)}"
        return [Problem(field=details["field"], message=message)]
    return [Problem.model_validate(problem) for problem in details.get("problems", [])]
