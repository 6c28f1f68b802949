"""What the service accepts, and how it refuses."""

import json
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from askrelay.models import AskType, Audience
from askrelay.request import problems

Behaviour = Literal["observed", "documented"]


class ServiceError(Exception):
    def __init__(self, status: int, code: str, message: str, **more: object) -> None:
        super().__init__(message)
        self.status, self.body = status, {"error": {"code": code, "message": message, **more}}
        self.headers: dict[str, str] = {}


def invalid(field: str, message: str) -> ServiceError:
    return ServiceError(400, "VALIDATION_ERROR", f"{field}: {message}", details={"field": field})


class NewQuestion(BaseModel):
    """As observed: any options, any audience, and prompts shorter than the documented minimum."""

    prompt: str = Field(min_length=1, max_length=2000)
    type: AskType
    options: Annotated[list[Any], Field(min_length=2, max_length=10)] | None = None
    audience: list[Any] | None = None
    min_responses: int = Field(5, ge=1, le=50)
    timeout_seconds: int = Field(3600, ge=60, le=86400)
    idempotency_key: str | None = None


class DocumentedQuestion(NewQuestion):
    prompt: str = Field(min_length=10, max_length=2000)
    options: Annotated[list[str], Field(min_length=2, max_length=10)] | None = None
    audience: list[Audience] | None = None


class NewResponse(BaseModel):
    """The service takes `true` for a number."""

    question_id: str
    selected_option: int | bool | None = None
    answer: Annotated[str, Field(min_length=1, max_length=5000)] | None = None
    confidence: Annotated[int | bool, Field(ge=1, le=5)] | None = None


def read_question(body: bytes, behaviour: Behaviour) -> NewQuestion:
    fields = _read_json(body)
    if behaviour == "observed" and isinstance(fields.get("prompt"), int | float):
        raise ServiceError(500, "SERVER_ERROR", "The service fails on a prompt that is a number.")
    question = _validate(NewQuestion if behaviour == "observed" else DocumentedQuestion, fields)
    if question.type == "text":
        question.options = None
    elif not question.options:
        raise invalid("options", "is required for multiple_choice")
    return question


def read_response(body: bytes) -> NewResponse:
    return _validate(NewResponse, _read_json(body))


def read_form(form: dict[str, Any]) -> NewResponse:
    """A browser sends every value as text, and a field left alone as an empty one."""
    return _validate(NewResponse, {k: v for k, v in form.items() if v}, strict=False)


def _read_json(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise invalid("body", "must be a JSON object")
    return fields


M = TypeVar("M", bound=BaseModel)


def _validate(model: type[M], fields: dict[str, Any], strict: bool = True) -> M:
    try:
        return model.model_validate(fields, strict=strict)
    except ValidationError as error:
        problem = problems(error)[0]
        raise invalid(problem.field.partition(".")[0], problem.message) from None
