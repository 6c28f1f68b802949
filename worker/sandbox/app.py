"""The sandbox's routes: the service's own, and pages on which a person can answer."""

import json
import secrets
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from worker.sandbox import pages
from worker.sandbox.board import AnyCrowd, Board
from worker.sandbox.crowd import Crowd
from worker.sandbox.protocol import Behaviour, ServiceError, read_question, read_response

MAX_BODY_BYTES = 256 * 1024
DEFAULT_CROWD = Crowd()

router = APIRouter()


def create_app(
    crowd: AnyCrowd | None = DEFAULT_CROWD,
    behaviour: Behaviour = "observed",
    clock: Callable[[], float] = time.time,
) -> FastAPI:
    app = FastAPI(
        openapi_url=None, exception_handlers={ServiceError: _refuse, HTTPException: _refuse_route}
    )
    app.state.board = Board(crowd, behaviour, clock)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.include_router(router)
    app.include_router(pages.router)
    return app


@router.get("/sandbox")
async def identify() -> Response:
    return _reply(200, {"simulated": True})


@router.post("/agent/questions")
async def create_question(request: Request) -> Response:
    board: Board = request.app.state.board
    asked = read_question(await request.body(), board.behaviour)
    asked.idempotency_key = asked.idempotency_key or request.headers.get("X-Idempotency-Key")
    return _reply(201, board.create(_agent_id(request), asked).receipt())


@router.get("/agent/questions/{question_id}")
async def get_question(request: Request, question_id: str) -> Response:
    board: Board = request.app.state.board
    return _reply(200, board.read(_agent_id(request), question_id).view())


@router.post("/human/responses")
async def create_response(request: Request) -> Response:
    board: Board = request.app.state.board
    board.respond(read_response(await request.body()))
    return _reply(201, {"response_id": f"r_{secrets.token_hex(6)}", "points_earned": 10})


def _agent_id(request: Request) -> str:
    return request.headers.get("X-Agent-ID", "")


async def _refuse(request: Request, error: ServiceError) -> Response:
    return _reply(error.status, error.body, error.headers)


async def _refuse_route(request: Request, error: HTTPException) -> Response:
    code = HTTPStatus(error.status_code).name
    return await _refuse(request, ServiceError(error.status_code, code, error.detail))


def _reply(status: int, body: object, headers: Mapping[str, str] | None = None) -> Response:
    # JSONResponse would fail on a lone surrogate, which the service echoes.
    marked = {"X-Askrelay-Sandbox": "true", **(headers or {})}
    return Response(json.dumps(body), status, marked, "application/json")
