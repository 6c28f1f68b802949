"""Errors: one shape of JSON for programs, and a page for the console."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from askrelay.models import ErrorDetail, ErrorReply
from askrelay.request import Problem
from worker.errors import Invalid, Refusal, SetupError
from worker.web.console.rendering import error_page

_FOR_PROGRAMS = "/v1/", "/agent/", "/mcp", "/metrics", "/openapi.json", "/readyz"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "2"},
}
_MESSAGES = {"string_pattern_mismatch": "is not a value that the relay gives out or can store"}


def error_reply(
    status: int, detail: ErrorDetail, headers: Mapping[str, str] | None = None
) -> Response:
    body = ErrorReply(error=detail).model_dump_json(exclude_none=True)
    return Response(body, status, headers or _HEADERS.get(status), "application/json")


def _explained(request: Request, status: int, detail: ErrorDetail) -> Response:
    if request.scope["path"].startswith(_FOR_PROGRAMS):
        return error_reply(status, detail)
    return error_page(request, status, detail.message)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(request: Request, error: Refusal) -> Response:
        as_the_service = isinstance(error, Invalid) and request.url.path.startswith("/agent/")
        detail = ErrorDetail(code=error.code, message=str(error), details=error.details or None)
        return _explained(request, 400 if as_the_service else error.status, detail)

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(request: Request, error: RequestValidationError) -> Response:
        found = [
            Problem(field=str(each["loc"][-1]), message=_MESSAGES.get(each["type"], each["msg"]))
            for each in error.errors()
        ]
        return await refused(request, Invalid.of(found))

    @app.exception_handler(SetupError)
    async def database_down(request: Request, error: SetupError) -> Response:
        detail = ErrorDetail(code="DATABASE_UNAVAILABLE", message=str(error))
        return _explained(request, 503, detail)

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        detail = ErrorDetail(code=HTTPStatus(error.status_code).name, message=error.detail)
        if "text/html" in request.headers.get("accept", ""):
            return _explained(request, error.status_code, detail)
        return error_reply(error.status_code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def client_left(_: Request, __: ClientDisconnect) -> Response:
        return Response(status_code=400)

    @app.exception_handler(Exception)
    async def bug(_: Request, __: Exception) -> Response:
        message = "something went wrong in the relay; its log has the details"
        return error_reply(500, ErrorDetail(code="SERVER_ERROR", message=message))
