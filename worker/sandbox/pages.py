"""The pages on which a person answers: one for the newest questions, and one for each question."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from worker.sandbox.board import Board
from worker.sandbox.protocol import ServiceError, read_form

SHOWN = 100
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"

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
        board.respond(given := read_form(form | request.path_params))
    except ServiceError as error:
        return _page(request, error.status, sent=True, problem=str(error), typed=form.get("answer"))
    return RedirectResponse(f"?recorded#{given.question_id}", 303)


def _page(request: Request, status: int = 200, **notice: object) -> Response:
    board: Board = request.app.state.board
    question_id = request.path_params.get("question_id")
    try:
        questions = [board.find(question_id)] if question_id else board.newest_first()
    except ServiceError as error:
        questions, status, notice["problem"] = [], error.status, str(error)
    html = templates.get_template("page.html").render(
        board=board,
        root="../" if question_id else "./",
        waiting=[question for question in questions if question.accepting],
        finished=[question for question in questions if not question.accepting],
        shown=SHOWN,
        **notice,
    )
    return HTMLResponse(html.encode(errors="replace"), status, {"Content-Security-Policy": POLICY})
