"""The OpenAPI document."""

from typing import Any

from fastapi import APIRouter, FastAPI, Request
from pydantic.json_schema import models_json_schema

from askrelay.models import ErrorReply
from askrelay.request import BatchRequest
from worker.web.access import Who
from worker.web.events import RedeliverRequest

router = APIRouter(include_in_schema=False)

ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "Refused. Nothing was stored."},
    503: {"model": ErrorReply, "description": "The database is unavailable. Try again."},
}


def document(app: FastAPI) -> dict[str, Any]:
    """FastAPI's own, plus the bodies that routes read for themselves."""
    spec = app.openapi()
    _, read = models_json_schema(
        [(BatchRequest, "validation"), (RedeliverRequest, "validation")],
        ref_template="#/components/schemas/{model}",
    )
    spec["components"]["schemas"] |= read["$defs"]
    return spec | {"servers": [{"url": app.state.context.relay.settings.path_prefix or "/"}]}


@router.get("/openapi.json")
async def openapi(request: Request, _: Who) -> dict[str, Any]:
    return document(request.app)
