"""Reading a JSON body: no more than its limit, and with an error that names the field.

Routes call these in place of declaring a body, because FastAPI reads a declared body before it
authenticates, parses it only under a JSON Content-Type, and validates it on the event loop.
Starlette's body limit is no use either: its 413 is plain text, whatever the error handlers say.
"""

import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from askrelay.request import Problem, problems
from worker.errors import Invalid, TooLarge
from worker.web.context import context

MAX_BODY_BYTES = 256 * 1024
MAX_BATCH_BYTES = 16 * 1024 * 1024
MAX_VALUES = 1_000_000
"""Parsed, each takes some 70 bytes, and 16 MiB can hold five million."""

_VALUES = re.compile(r""""(?:[^"\\]++|\\.)*+"?|[\[{]|[\w.+-]+""").finditer

Body = TypeVar("Body", bound=BaseModel)


@asynccontextmanager
async def upload(request: Request, limit: int) -> AsyncIterator[bytearray]:
    """The body, which counts against the room for uploads until the block ends."""
    too_large = TooLarge(f"body: must be at most {limit} bytes", limit=limit)
    if (size := int(request.headers.get("content-length", limit))) > limit:
        raise too_large
    with context(request).uploads.taken(size):
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
        yield body


async def read_bytes(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    async with upload(request, limit) as body:
        return bytes(body)


async def read(
    request: Request, model: type[Body], key_header: str = "", empty: bytes = b""
) -> Body:
    """An idempotency key may come in the header `key_header`. `empty` stands for no body."""
    given = parsed(await read_bytes(request) or empty)
    if (key := request.headers.get(key_header)) is not None and isinstance(given, dict):
        if given.get("idempotency_key") not in (None, key):
            raise invalid("idempotency_key", f"differs from the {key_header} header")
        given["idempotency_key"] = key
    return validated(model, given)


def parsed(body: bytes | bytearray) -> object:
    try:
        text = body.decode(json.detect_encoding(body), "surrogatepass")
        if len(text) > MAX_VALUES and any(n == MAX_VALUES for n, _ in enumerate(_VALUES(text))):
            message = f"body: must hold at most {MAX_VALUES} JSON values: send smaller batches"
            raise TooLarge(message, limit=MAX_VALUES)
        return json.loads(text)
    except ValueError as error:
        raise invalid("body", f"is not valid JSON: {error}") from None
    except RecursionError:
        raise invalid("body", "is nested too deeply") from None


def validated(model: type[Body], given: object, wording: Mapping[str, str] | None = None) -> Body:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Invalid.of(problems(error, wording)) from None


def documented(model: type[BaseModel], *key_header: str) -> dict[str, Any]:
    """The OpenAPI description of a route that reads its own body."""
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        "parameters": [
            {"in": "header", "name": name, "schema": {"type": "string", "maxLength": 255}}
            for name in key_header
        ],
    }


def invalid(field: str, message: str) -> Invalid:
    return Invalid.of([Problem(field=field, message=message)])
