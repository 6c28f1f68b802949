"""Limits on a request that is still arriving. uvicorn has none, and would hold one for ever."""

import asyncio
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from askrelay.models import ErrorDetail, ErrorReply

MAX_HEADER_BYTES = 64 * 1024
STALL_SECONDS = 15
STALL_BYTES = 16 * 1024
"""An unfinished request has stalled if less than this came in `STALL_SECONDS`."""


class GuardedProtocol(HttpToolsProtocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._in_headers = self._arriving = True
        self._header_bytes = self._recent_bytes = 0
        self._stall_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_watching()
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._recent_bytes += len(data)
        self._header_bytes += len(data)
        super().data_received(data)
        if self.transport.is_closing():
            return
        if not self._in_headers:
            self._header_bytes = 0
        if self._header_bytes > MAX_HEADER_BYTES:
            self._refuse(431, f"headers: must be at most {MAX_HEADER_BYTES} bytes")
        elif self._arriving:
            self._watch()
        elif self.cycle.response_complete:
            # Any data stops uvicorn's idle timer, even the rest of a body that was refused.
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    def on_message_begin(self) -> None:
        self._in_headers = self._arriving = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_headers = False
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._arriving, self._header_bytes = False, 0
        self._stop_watching()
        super().on_message_complete()

    def _watch(self) -> None:
        if not self._stall_timer:
            self._recent_bytes = 0
            self._stall_timer = self.loop.call_later(STALL_SECONDS, self._check_progress)

    def _stop_watching(self) -> None:
        if self._stall_timer:
            self._stall_timer.cancel()
        self._stall_timer = None

    def _check_progress(self) -> None:
        self._stall_timer = None
        if self._recent_bytes >= STALL_BYTES or self.flow.read_paused:
            self._watch()
        else:
            self._refuse(408, f"the request stalled for {STALL_SECONDS} s before it was complete")

    def _refuse(self, status: int, message: str) -> None:
        # A reply may be under way to this request, or owed to the one before it.
        if self._in_headers:
            may_reply = self.scope and (not self.cycle or self.cycle.response_complete)
        else:
            may_reply = not self.cycle.response_started and not self.pipeline
        if may_reply:
            detail = ErrorDetail(code=HTTPStatus(status).name, message=message)
            body = ErrorReply(error=detail).model_dump_json(exclude_none=True).encode()
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n"
            self.transport.write(STATUS_LINE[status] + head % len(body) + b"\r\n" + body)
        self.transport.close()
