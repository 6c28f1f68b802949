"""A stand-in for the owner's chat service, which Apprise reaches as `json://`."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Body, FastAPI


def create_chat(on_message: Callable[[str], None]) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/")
    def post(message: Annotated[str, Body(embed=True)]) -> None:
        on_message(message)

    return app
