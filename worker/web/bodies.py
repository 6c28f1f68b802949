"""Reading a JSON body: no more than its limit, and with an error that names the field.

Routes call these in place of declaring a body, because FastAPI reads a declared body before it
authenticates, parses it only under a JSON Content-Type, and validates it on the event loop.
Starlette's body limit is no use either: its 413 is plain text, whatever the error handlers say.
"""

import json
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from askrelay.request import AskRequest, Problem, problems
from worker.errors import Invalid, TooLarge

MAX_BODY_BYTES = 256 * 1024
MAX_BATCH_BYTES = 16 * 1024 * 1024

Body = TypeVar("Body", bound=BaseModel)


async def read_bytes(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    too_large = TooLarge(f"body: must be at most {limit} bytes", limit=limit)
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def read_json(request: Request, limit: int = MAX_BODY_BYTES) -> object:
    try:
        return json.loads(await read_bytes(request, limit))
    except ValueError as error:
        raise _invalid("body", f"is not valid JSON: {error}") from None
    except RecursionError:
        raise _invalid("body", "is nested too deeply") from None


def validated(model: type[Body], given: object) -> Body:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Invalid.of(problems(error)) from None


async def read_ask(request: Request, key_header: str) -> AskRequest:
    given = await read_json(request)
    if (key := request.headers.get(key_header)) is not None and isinstance(given, dict):
        if given.get("idempotency_key") not in (None, key):
            raise _invalid("idempotency_key", f"differs from the {key_header} header")
        given["idempotency_key"] = key
    return validated(AskRequest, given)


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


def _invalid(field: str, message: str) -> Invalid:
    return Invalid.of([Problem(field=field, message=message)])
