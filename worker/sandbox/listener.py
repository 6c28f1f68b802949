"""A webhook receiver for development: it verifies each event and hands it on."""

import sys
from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from askrelay import Event, InvalidWebhook, verify_webhook

MAX_BODY_BYTES = 8 * 1024 * 1024


def create_listener(secret: str, on_event: Callable[[Event, bytes], None]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)

    @app.post("/{path:path}")
    async def receive(request: Request) -> Response:
        body = await request.body()
        try:
            on_event(verify_webhook(body, request.headers, secret), body)
        except InvalidWebhook as error:
            print(f"Rejected a request: {error}. Is --secret the sender's?", file=sys.stderr)
            return Response(str(error), 401, media_type="text/plain")
        return Response(status_code=204)

    return app


def as_line(event: Event) -> str:
    """Strangers' text is quoted with `repr`, which spells out line breaks and escape codes."""
    ask = event.data
    parts = [f"{event.timestamp.astimezone():%H:%M:%S}", f"{event.type:<13}", ask.id]
    if now := ask.latest:
        parts += ["no answer" if now.answer is None else repr(now.answer), repr(now.summary)]
    if ask.error:
        parts.append(f"error: {ask.error.message!r}")
    if ask.simulated:
        parts.append("simulated")
    return "  ".join(parts)
