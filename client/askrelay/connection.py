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
from askrelay.models import TOLERANT, ErrorDetail, ErrorReply, Model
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

log = logging.getLogger("askrelay.client")
M = TypeVar("M", bound=Model)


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
        """A `wait` in the query is cut, on each try, to the time that is left before `until`."""
        query = {name: value for name, value in query.items() if value is not None}

        def request() -> httpx.Request:
            if until is not None and "wait" in query:
                query["wait"] = round(max(min(query["wait"], until - time.monotonic()), 0), 3)
            timeout = self._timeout(held=query.get("wait", 0))
            try:
                return self.http.build_request("GET", path, params=query, timeout=timeout)
            except (httpx.InvalidURL, UnicodeError) as error:
                raise errors.InvalidRequest(f"this cannot be sent in a URL: {error}") from None

        return self._parse(reply, await self._send_with_retries(request, until))

    async def post(self, reply: type[M], path: str, body: bytes = b"") -> M:
        headers = {"Content-Type": "application/json"}
        request = self.http.build_request(
            "POST", path, content=body, headers=headers, timeout=self._timeout()
        )
        return self._parse(reply, await self._send_with_retries(lambda: request, None))

    async def delete(self, path: str) -> None:
        request = self.http.build_request("DELETE", path, timeout=self._timeout())
        if (await self._send_with_retries(lambda: request, None)).status_code != 204:
            raise errors.AskRelayError(f"{self._where} did not answer as a relay does")

    async def _send_with_retries(
        self, request: Callable[[], httpx.Request], until: float | None
    ) -> httpx.Response:
        """Send until it works or the monotonic clock says `until`. Any call is safe to repeat."""
        pause, retried = FIRST_PAUSE, False
        while True:
            failure: errors.AskRelayError
            try:
                response = await self._send(request())
                if response.is_success:
                    return response
                failure, asked_for = await self._failure(response), _retry_after(response)
            except (httpx.RequestError, TimeoutError) as error:
                cause = str(error) or type(error).__name__
                failure = errors.Unavailable(f"cannot reach the relay at {self._where}: {cause}")
                asked_for = 0
            if until is None:
                until = time.monotonic() + self.retry_for
            left = until - time.monotonic()
            # The random part keeps callers that were refused together from returning together.
            delay = min(asked_for + pause * random.uniform(0.5, 1), left)
            passing = isinstance(failure, errors.Unavailable | errors.TooMany)
            if not passing or left <= asked_for or time.monotonic() + delay >= self.cutoff:
                failure.retried = retried
                raise failure
            log.info("%s; trying again", failure)
            await self.sleep(delay)
            pause, retried = min(pause * 2, LONGEST_PAUSE), True

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return await self.send(request, max(self.cutoff - time.monotonic(), 0))

    async def _failure(self, response: httpx.Response) -> errors.AskRelayError:
        status = response.status_code
        error = _error_detail(response)
        if error is None or (status == 404 and not await self._serves_the_api()):
            # A proxy's page, or another program's: its 404 says nothing about any ask.
            kind = errors.TooMany if status == 429 else errors.AskRelayError
            message = f"{self._where} answered HTTP {status}, and not as a relay does"
            return errors.Unavailable(message) if status >= 500 else kind(message)
        kind = errors.Unavailable if status >= 500 else REFUSALS.get(status, errors.AskRelayError)
        return kind(error.message, error.code, _problems(error.details or {}))

    async def _serves_the_api(self) -> bool:
        """A wrong URL, such as the service's, gives a 404 with the same code as a missing ask."""
        request = self.http.build_request("GET", "/v1/events?cursor=now", timeout=self._timeout())
        return (await self._send(request)).status_code != 404

    def _parse(self, reply: type[M], response: httpx.Response) -> M:
        try:
            return reply.model_validate_json(response.content, context=TOLERANT)
        except ValidationError as error:
            raise errors.AskRelayError(f"{self._where} did not answer as a relay does") from error

    def _timeout(self, held: float = 0) -> httpx.Timeout:
        return httpx.Timeout(self.timeout + held, connect=min(self.timeout, CONNECT_TIMEOUT))

    @property
    def _where(self) -> str:
        return str(self.http.base_url.copy_with(userinfo=b"")).rstrip("/")


def _error_detail(response: httpx.Response) -> ErrorDetail | None:
    try:
        return ErrorReply.model_validate_json(response.content).error
    except ValidationError:
        return None


def _retry_after(response: httpx.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if re.fullmatch(r"[0-9]{1,9}", seconds) else 0


def _problems(details: Mapping[str, Any]) -> list[Problem]:
    if differing := details.get("differing"):
        message = f"already used for an ask with a different {', '.join(differing)}"
        return [Problem(field=details["field"], message=message)]
    return [Problem.model_validate(problem) for problem in details.get("problems", [])]
