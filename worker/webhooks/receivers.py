"""Sending a signed webhook, only ever to an address that has been checked."""

import asyncio
import socket
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import httpx
from standardwebhooks import Webhook

from askrelay.models import Attempt
from worker.asks.ask import utc
from worker.asks.outcomes import Sent
from worker.asks.votes import clean
from worker.outbound import Http, Reply, time_limit
from worker.webhooks.addresses import Address, AllowList, refusal
from worker.webhooks.attempts import MOST_CALLS_PER_CALLER

MAX_CALL_SECONDS = 15
MAX_REPLY_BYTES = 1024
REPLY_NOT_KEPT = "(not kept, since it could quote the callback_headers)"


class Receivers:
    def __init__(self, allow: AllowList, call_seconds: float) -> None:
        self._allow = allow
        self._call_seconds = min(call_seconds, MAX_CALL_SECONDS)
        self._http = Http()
        # Look-ups block, and one caller's slow name server must not use up the threads.
        self._resolver = ThreadPoolExecutor(
            4 * MOST_CALLS_PER_CALLER, thread_name_prefix="resolver"
        )

    async def send(
        self,
        url: str,
        event_id: str,
        body: str,
        secrets: Sequence[str],
        *,
        own_headers: Mapping[str, str],
        local: bool | None,
    ) -> Sent:
        """`own_headers` are the ask's, and `local` is whether it came from this machine."""
        at, loop = time.time(), asyncio.get_running_loop()
        began = loop.time()
        headers = {**own_headers, **signed_headers(event_id, body, secrets, at)}
        allow, deadline = self._allow.for_ask(local), began + self._call_seconds
        reply = await self._post(httpx.URL(url), headers, body, allow, deadline)
        # A reply can quote a token in part, or in any encoding, so no search for it would do.
        response = (
            REPLY_NOT_KEPT if own_headers and reply.body else reply.body.decode(errors="replace")
        )
        attempt = Attempt(
            at=utc(at),
            status_code=reply.status,
            error=None if reply.status else reply.error,
            duration_ms=round((loop.time() - began) * 1000),
            response=clean(response),
        )
        return Sent(attempt, reply.retry_after(time.time()))

    async def _post(
        self, url: httpx.URL, headers: dict[str, str], body: str, allow: AllowList, deadline: float
    ) -> Reply:
        host = url.raw_host.decode()
        try:
            async with time_limit(deadline):
                addresses = literal_addresses(host) or await self._look_up(host)
        except (OSError, UnicodeError):
            return Reply(error=f"no address was found for {host}")
        reply = Reply(error=refusal(host))
        for address in addresses:
            if allow.permits(host, address):
                request = _pinned(url, address, headers, body)
                reply = await self._http.exchange(
                    request, deadline=deadline, max_bytes=MAX_REPLY_BYTES
                )
                if reply.connected:
                    break
        return reply

    async def _look_up(self, host: str) -> list[Address]:
        return await asyncio.get_running_loop().run_in_executor(self._resolver, _resolve, host)


def signed_headers(event_id: str, body: str, secrets: Sequence[str], now: float) -> dict[str, str]:
    signatures = (Webhook(secret).sign(event_id, utc(int(now)), body) for secret in secrets)
    return {
        "content-type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": " ".join(signatures),
    }


def refusal_without_look_up(callback_url: str, allow: AllowList) -> str | None:
    """Why this URL can never be called, as far as that shows without a look-up."""
    host = httpx.URL(callback_url).raw_host.decode()
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        addresses = [ip_address("127.0.0.1"), ip_address("::1")]
    else:
        addresses = literal_addresses(host)
    if addresses and not any(allow.permits(host, address) for address in addresses):
        return refusal(host)
    return None


def literal_addresses(host: str) -> list[Address]:
    """The address that `host` spells, in any form that the system reads, such as 0x7f.1."""
    try:
        return _resolve(host, socket.AI_NUMERICHOST)
    except (OSError, UnicodeError):
        return []


def _resolve(host: str, flags: int = 0) -> list[Address]:
    found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM, flags=flags)
    return list(dict.fromkeys(ip_address(address[0]) for *_, address in found))


def _pinned(url: httpx.URL, address: Address, headers: dict[str, str], body: str) -> httpx.Request:
    """A request that connects to `address` with no second look-up, and verifies TLS by name."""
    request = httpx.Request(
        "POST",
        url,
        headers=headers,
        content=body.encode(),
        extensions={"sni_hostname": url.raw_host.decode()},
    )
    if url.host != str(address):
        request.url = url.copy_with(host=str(address))
    if url.userinfo and "authorization" not in request.headers:
        request = next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
    return request
