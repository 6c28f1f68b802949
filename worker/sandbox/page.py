"""The page on which a person answers the sandbox's questions."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from worker.sandbox.board import Board
from worker.sandbox.protocol import ServiceError, read_form

SHOWN = 20
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"

router = APIRouter()
templates = Environment(loader=PackageLoader("worker.sandbox", "."), autoescape=True)


@router.get("/")
async def show(request: Request) -> Response:
    return _render(request.app.state.board)


@router.post("/")
async def answer(request: Request) -> Response:
    board: Board = request.app.state.board
    form = dict(await request.form(max_files=0))
    try:
        board.respond(read_form(form))
    except ServiceError as error:
        return _render(board, error.status, problem=str(error), typed=form.get("answer"))
    return RedirectResponse("./", 303)


def _render(board: Board, status: int = 200, **notice: object) -> Response:
    questions = board.newest_first()
    html = templates.get_template("page.html").render(
        waiting=[question for question in questions if question.accepting],
        finished=[question for question in questions if not question.accepting],
        board=board,
        shown=SHOWN,
        **notice,
    )
    return HTMLResponse(html.encode(errors="replace"), status, {"Content-Security-Policy": POLICY})
