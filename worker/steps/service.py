"""The Ask-a-Human service, as it is documented and as it is observed to behave."""

import asyncio
import json
import re
import time
import urllib.request
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx

from askrelay.models import Reason
from worker.asks.outcomes import (
    Barred,
    Created,
    Failed,
    NoSuchQuestion,
    ReadOutcome,
    Refused,
    Seen,
    SubmitOutcome,
    Throttled,
    Uncertain,
)
from worker.asks.votes import clean
from worker.errors import SetupError
from worker.outbound import Http, Reply
from worker.steps.claiming import QuestionClaim
from worker.webhooks.addresses import is_loopback

MAX_REPLY_BYTES = 4 * 2**20
"""Room for 50 answers of 5,000 characters, each escaped at its longest."""
SANDBOX_HEADER = "X-Askrelay-Sandbox"

_THROTTLING = (401, 403, 429)


class Service:
    def __init__(self, base_url: str, call_seconds: float, *, simulated: bool) -> None:
        self._call_seconds = call_seconds
        self._questions = f"{base_url}/agent/questions"
        self._simulated = simulated
        self._unconfirmed_sandbox = f"{base_url}/sandbox" if simulated else None
        self._http = Http(_proxy_for(httpx.URL(base_url)))

    async def submit(self, claim: QuestionClaim) -> SubmitOutcome:
        if not await self._safe_to_post():
            return Failed("the sandbox does not answer at ASKRELAY_SERVICE_URL", reached=False)
        question, agent_id = claim.question, claim.agent.agent_id
        key, asked = question.idempotency_key, question.body.model_dump(exclude_none=True)
        request = httpx.Request(
            "POST",
            httpx.URL(self._questions),
            headers={"X-Agent-ID": agent_id, "X-Idempotency-Key": quote(key)},
            json=asked | {"idempotency_key": key},
        )
        reply = await self._call(request)
        status, body = reply.status or 0, _json_object(reply)
        if SANDBOX_HEADER in reply.headers and not self._simulated:
            message = "the service is a sandbox: restart the relay with ASKRELAY_SANDBOX=true"
            return Refused(Reason(code="MODE_MISMATCH", message=message))
        if 200 <= status < 300 and _is_question_id(body.get("question_id")):
            return Created(body["question_id"], _timestamp(body.get("expires_at")))
        trouble = _trouble(reply, body, agent_id)
        retry_after = reply.retry_after(time.time())
        if _is_bare_403(reply, trouble, retry_after):
            return Barred(trouble.message, status=reply.status)
        if status in _THROTTLING:
            return Throttled(trouble.message, retry_after, status=reply.status)
        if 400 <= status < 500:
            return Refused(trouble)
        if not reply.connected or status == 503 or 300 <= status < 400:
            return Failed(trouble.message, retry_after, reply.connected, status=reply.status)
        return Uncertain(trouble.message, status=reply.status)

    async def read(self, claim: QuestionClaim) -> ReadOutcome:
        service_id, agent_id = claim.question.service_id or "", claim.agent.agent_id
        url = httpx.URL(f"{self._questions}/{quote(service_id, safe='')}")
        reply = await self._call(httpx.Request("GET", url, headers={"X-Agent-ID": agent_id}))
        body = _json_object(reply)
        responses = body.get("responses") or []
        if reply.status == 200 and "status" in body and isinstance(responses, list):
            closed = body["status"] == "CLOSED" or bool(body.get("closed_at"))
            return Seen(responses, closed=closed, expired=body["status"] == "EXPIRED")
        trouble = _trouble(reply, body, agent_id)
        retry_after = reply.retry_after(time.time())
        # A bare 403 may be the gateway barring one question, which is no reason to read no others.
        if reply.status in _THROTTLING and not _is_bare_403(reply, trouble, retry_after):
            return Throttled(trouble.message, retry_after, status=reply.status)
        if reply.status == 404 and trouble.code == "QUESTION_NOT_FOUND":
            return NoSuchQuestion()
        wait = retry_after if reply.status == 503 else None
        return Failed(trouble.message, wait, reply.connected, status=reply.status)

    async def _safe_to_post(self) -> bool:
        """A simulated ask must never reach real people, whatever the settings claim."""
        if url := self._unconfirmed_sandbox:
            if SANDBOX_HEADER not in (await self._call(httpx.Request("GET", url))).headers:
                return False
            self._unconfirmed_sandbox = None
        return True

    async def _call(self, request: httpx.Request) -> Reply:
        deadline = asyncio.get_running_loop().time() + self._call_seconds
        return await self._http.exchange(request, deadline=deadline, max_bytes=MAX_REPLY_BYTES)


def is_sandbox(base_url: str) -> bool:
    """Ask whatever is at this URL whether it is the sandbox."""
    try:
        with httpx.stream("GET", f"{base_url}/sandbox", timeout=2, trust_env=False) as reply:
            return SANDBOX_HEADER in reply.headers
    except httpx.HTTPError:
        return False


def _proxy_for(url: httpx.URL) -> str | None:
    proxies = urllib.request.getproxies()
    name = url.scheme if url.scheme in proxies else "all"
    proxy = proxies.get(name)
    if not proxy or is_loopback(url.host) or urllib.request.proxy_bypass(url.host):
        return None
    if not proxy.startswith(("http://", "https://")):
        raise SetupError(f"{name.upper()}_PROXY: must be an http:// or https:// URL")
    return proxy


def _is_bare_403(reply: Reply, trouble: Reason, retry_after: float | None) -> bool:
    return reply.status == 403 and not retry_after and trouble.code != "AGENT_QUOTA_EXCEEDED"


def _json_object(reply: Reply) -> dict[str, Any]:
    try:
        body = json.loads(reply.body)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _is_question_id(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 200 and value.isprintable()


def _timestamp(value: object) -> float | None:
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds if seconds > 0 else None


def _trouble(reply: Reply, body: dict[str, Any], agent_id: str) -> Reason:
    """The service's own code and message, or its gateway's, or what we saw in place of either."""
    error = body["error"] if isinstance(body.get("error"), dict) else body
    code, said = str(error.get("code")), error.get("message")
    if reply.status is None:
        message = f"no reply from the service: {reply.error}"
    elif isinstance(said, str):
        said = clean(said.replace(agent_id, "[agent id]")[:500])
        message = f"the service answered {reply.status}: {said}"
    else:
        message = f"the service answered {reply.status} with a body that cannot be read"
    return Reason(code=code if re.fullmatch("[A-Z_]{1,64}", code) else "REFUSED", message=message)
