"""The pages on which a person answers: one for the newest questions, and one for each question."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from worker.sandbox.board import Board
from worker.sandbox.protocol import ServiceError, read_form

SHOWN = 20
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src data:;"
    " form-action 'self'"
)

router = APIRouter()
templates = Environment(loader=PackageLoader("worker.sandbox"), autoescape=True)


@router.get("/")
@router.get("/questions/{question_id}")
async def show(request: Request) -> Response:
    return _page(request, recorded="recorded" in request.query_params)


@router.post("/")
@router.post("/questions/{question_id}")
async def answer(request: Request) -> Response:
    board: Board = request.app.state.board
    form = dict(await request.form(max_files=0))
    try:
        board.respond(read_form(form | request.path_params))
    except ServiceError as error:
        return _page(request, error.status, problem=str(error), typed=form.get("answer"))
    return RedirectResponse(
        f"?recorded&skip={skip}" if (skip := _skipped(request)) else "?recorded", 303
    )


@router.get("/drafts.js")
async def script() -> Response:
    return Response(templates.get_template("drafts.js").render(), media_type="text/javascript")


def _skipped(request: Request) -> int:
    """How many of the newest open questions are on earlier pages."""
    given = request.query_params.get("skip", "")
    return int(given) if re.fullmatch("[0-9]{1,9}", given) else 0


def _page(request: Request, status: int = 200, **notice: object) -> Response:
    board: Board = request.app.state.board
    if question_id := request.path_params.get("question_id"):
        try:
            question = board.find(question_id)
        except ServiceError as error:
            return _render("missing.html", error.status, board=board, why=str(error), **notice)
        return _render("question.html", status, board=board, question=question, **notice)
    questions = board.newest_first()
    return _render(
        "newest.html",
        status,
        board=board,
        waiting=[question for question in questions if question.accepting],
        finished=[question for question in questions if not question.accepting],
        shown=SHOWN,
        skip=_skipped(request),
        **notice,
    )


def _render(template: str, status: int, **values: object) -> Response:
    html = templates.get_template(template).render(values)
    return HTMLResponse(html.encode(errors="replace"), status, {"Content-Security-Policy": POLICY})
