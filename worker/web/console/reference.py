"""`/docs`: the OpenAPI document as a page."""

import json
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from worker.web.console.rendering import HEADERS, PageRoute, render
from worker.web.console.sessions import Viewer
from worker.web.openapi import document

router = APIRouter(route_class=PageRoute)

_RULES = {
    "default": "default {}",
    "minimum": "at least {}",
    "exclusiveMinimum": "over {}",
    "maximum": "at most {}",
    "maxLength": "up to {} characters",
    "minItems": "{} or more",
    "maxItems": "up to {} items",
}


@router.get("/docs")
async def docs(request: Request, _: Viewer) -> Response:
    return render(request, "docs.html", spec=document(request.app), rules=_rules)


@router.get("/docs/openapi.json")
async def docs_as_json(request: Request, _: Viewer) -> Response:
    """`/openapi.json` for a browser, which has a session and cannot send the key."""
    return JSONResponse(document(request.app), headers=HEADERS)


def _rules(schema: dict[str, Any]) -> list[str]:
    return [
        words.format(json.dumps(variant[name]).removesuffix(".0"))
        for variant in [schema, *schema.get("anyOf", [])]
        for name, words in _RULES.items()
        if variant.get(name) is not None
    ]
