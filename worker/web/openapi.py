"""The OpenAPI document."""

import json
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from askrelay.models import ErrorReply
from askrelay.request import BatchRequest, ResolveRequest, RunoffRequest
from worker.web.events import RedeliverRequest

BODIES = BatchRequest, RedeliverRequest, ResolveRequest, RunoffRequest
ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "Refused. Nothing was stored."},
    503: {"model": ErrorReply, "description": "The database is unavailable. Try again."},
}


def document(app: FastAPI) -> dict[str, Any]:
    """FastAPI's own, plus the bodies that routes read for themselves."""
    spec = app.openapi()
    _, read = models_json_schema(
        [(body, "validation") for body in BODIES],
        ref_template="#/components/schemas/{model}",
    )
    for schema in read["$defs"].values():
        for field in schema["properties"].values():
            _default_in_words(field)
    spec["components"]["schemas"] |= read["$defs"]
    return spec | {"servers": [{"url": app.state.context.relay.settings.path_prefix or "/"}]}


def _default_in_words(field: dict[str, Any]) -> None:
    """Generators such as openapi-typescript make a field required if it has a `default`."""
    if (default := field.pop("default", None)) is not None:
        said = f"The default is {json.dumps(default)}."
        field["description"] = f"{field.get('description', '')} {said}".lstrip()
