"""Going between rows and the `AskState` and `Question` that they hold."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Row, select

from askrelay.models import AskFields, Reason, Response
from worker.asks.ask import AskState
from worker.asks.question import Question, QuestionBody
from worker.asks.verdict import Verdict
from worker.db.tables import asks, messages, questions

log = logging.getLogger(__name__)

AnyRow = Row[*tuple[Any, ...]]

_OWNER_TOLD = select(messages.c.reached != "").where(
    messages.c.ask == asks.c.number,
    messages.c.recipient == "owner",
    (messages.c.tries > 0) | (messages.c.status == "held"),
)
_RUNOFFS = asks.alias("runoffs")
_RUNOFF = select(_RUNOFFS.c.id).where(_RUNOFFS.c.runoff_of == asks.c.id)
_NEWEST_RUNOFF = _RUNOFF.order_by(_RUNOFFS.c.number.desc()).limit(1)
BARE_ASKS = select(asks, _OWNER_TOLD.label("owner_told"), _NEWEST_RUNOFF.label("runoff"))
ASKS = BARE_ASKS.add_columns(*(each.label(f"question_{each.name}") for each in questions.c))
ASKS = ASKS.outerjoin_from(asks, questions)
"""Asks with their questions, as `decode` takes them."""

_BARE = BARE_ASKS.selected_columns.keys()
_NOT_STORED = "number", "question", "owner_told", "runoff"
_FOR_THE_REPORT = "decided_by", "against_guess", "has_fallback"
_OF_ASK = {each.name: _BARE.index(each.name) for each in fields(AskState)}
_OF_QUESTION = questions.c.keys()
_AS_JSON: dict[str, TypeAdapter[Any]] = {
    "fields": TypeAdapter(AskFields),
    "body": TypeAdapter(QuestionBody),
    "responses": TypeAdapter(list[Response]),
    "response_times": TypeAdapter(list[float]),
    "written_options": TypeAdapter(list[str]),
    "option_order": TypeAdapter(list[int]),
    "text_warnings": TypeAdapter(list[Reason]),
    **dict.fromkeys(["verdict", "owners_verdict"], TypeAdapter(Verdict)),
    **dict.fromkeys(["error", "submit_error", "read_error"], TypeAdapter(Reason)),
}


def decode(row: AnyRow, question: Question | None = None) -> AskState:
    """`row` is one of `ASKS` or, if its `question` is given, of `BARE_ASKS`."""
    values = parsed({name: row[position] for name, position in _OF_ASK.items()})
    values["question"] = question or decode_question(row[len(_BARE) :])
    return AskState(**values)


def decode_question(row: Sequence[Any]) -> Question:
    return Question(**parsed(dict(zip(_OF_QUESTION, row, strict=False))))


def readable(rows: Iterable[AnyRow]) -> Iterator[tuple[AnyRow, AskState]]:
    """Decode rows of `ASKS`, leaving out any that is damaged so that the rest go on."""
    for row in rows:
        try:
            yield row, decode(row)
        except ValidationError:
            log_damaged(row.id)


def readable_questions(rows: Iterable[AnyRow]) -> Iterator[Question]:
    for row in rows:
        try:
            yield decode_question(row)
        except ValidationError:
            log_damaged(row.asked_by)


def log_damaged(ask_id: str) -> None:
    # The error itself would quote the row, prompt and all.
    log.error("%s: its row cannot be read", ask_id, extra={"ask_id": ask_id})


def encode(record: AskState | Question, since: AskState | Question | None = None) -> dict[str, Any]:
    """Its columns: all but the numbers that link rows, or only those that differ from `since`."""
    names = [*_OF_ASK, *_FOR_THE_REPORT] if isinstance(record, AskState) else _OF_QUESTION
    values = {name: getattr(record, name) for name in names if name not in _NOT_STORED}
    return columns({n: it for n, it in values.items() if not since or it != getattr(since, n)})


def columns(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _AS_JSON[name].dump_json(it).decode() if it is not None and name in _AS_JSON else it
        for name, it in values.items()
    }


def parsed(values: dict[str, Any]) -> dict[str, Any]:
    for name in values.keys() & _AS_JSON.keys():
        if values[name] is not None:
            values[name] = _AS_JSON[name].validate_json(values[name])
    return values
