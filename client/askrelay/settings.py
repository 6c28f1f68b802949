"""A client's settings. One that cannot be honoured is refused at once, in a line that names it."""

import ipaddress
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import httpx

from askrelay.errors import InvalidRequest

DEFAULT_URL = "http://127.0.0.1:8750"
SANDBOX_ONLY = "Askrelay-Sandbox-Only"
"""A relay that asks real people refuses a request with this header."""

_MEANS_SANDBOX = re.compile(
    r"""(?ix) ASK_?(RELAY|A_?HUMAN) (?!\w*_(PORT|SERVICE|KEY|SECRET))  # Kubernetes' and the user's
    ( \w*(SAND|SIMULAT|DRY_?RUN|TEST_?MODE)\w* = (?!(false|f|no|n|off|0)$).+
    | _(MODE|ENV\w*) = (sandbox|simulated|test) )"""
)

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


def http_client(kind: type[Http], url: str | None, api_key: str | None, transport: Any) -> Http:
    base, headers = relay_url(url), key_header(api_key)
    if base.userinfo and headers:
        raise InvalidRequest(
            "the relay's URL (ASKRELAY_URL) holds a login, which would replace the key"
            " (ASKRELAY_API_KEY): give one or the other"
        )
    headers["Content-Type"] = "application/json"
    if asking_for_the_sandbox(os.environ):
        headers[SANDBOX_ONLY] = "true"
    try:
        # Given a transport, httpx ignores the proxy variables. No proxy can reach our loopback.
        if transport is None and on_this_machine(base):
            direct = httpx.HTTPTransport if kind is httpx.Client else httpx.AsyncHTTPTransport
            transport = direct()
        return kind(base_url=base, headers=headers, transport=transport)
    except (OSError, ImportError) as error:
        raise InvalidRequest(f"SSL_CERT_FILE or a proxy variable cannot be used: {error}") from None
    except (httpx.InvalidURL, ValueError):
        # The library's own message can repeat a password from the proxy's URL.
        raise InvalidRequest("HTTPS_PROXY, NO_PROXY or another proxy setting is wrong") from None


def relay_url(given: str | None) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL((given or os.environ.get("ASKRELAY_URL") or DEFAULT_URL).strip())
        host = url.raw_host.decode().encode("idna")
        reachable = host and b"%20" not in host and 0 <= (url.port or 0) < 65536
        if url.scheme in ("http", "https") and reachable and b"?" not in url.raw_path:
            return url
    raise InvalidRequest(
        "the relay's URL (ASKRELAY_URL) must be an http:// or https:// URL, with no query"
    )


def key_header(given: str | None) -> dict[str, str]:
    """An empty string means no key, whatever the environment holds."""
    key = (os.environ.get("ASKRELAY_API_KEY", "") if given is None else given).strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise InvalidRequest("the key (ASKRELAY_API_KEY) must be ASCII, with no spaces")
    return {"Authorization": f"Bearer {key}"} if key else {}


def asking_for_the_sandbox(given: Mapping[str, str | None]) -> list[str]:
    """The variables that say so, rightly named or not: a slip here would reach real people."""
    lines = {name: f"{name}={(value or '').strip()}" for name, value in given.items()}
    return [name for name, line in lines.items() if _MEANS_SANDBOX.fullmatch(line)]


def on_this_machine(url: httpx.URL) -> bool:
    try:
        address = ipaddress.ip_address(url.host)
    except ValueError:
        return url.host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
