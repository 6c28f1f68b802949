"""Going between an ask's row and its `AskState`."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Row

from askrelay.models import AskFields, Reason, Response, Result
from worker.asks.ask import AskState
from worker.db.tables import asks

log = logging.getLogger(__name__)

AnyRow = Row[*tuple[Any, ...]]

_NAMES = [field.name for field in fields(AskState)]
_POSITIONS = {name: asks.c.keys().index(name) for name in _NAMES}
_AS_JSON: dict[str, TypeAdapter[Any]] = {
    "fields": TypeAdapter(AskFields),
    "responses": TypeAdapter(list[Response]),
    "response_times": TypeAdapter(list[float]),
    "result": TypeAdapter(Result),
    "revised_result": TypeAdapter(Result),
    "error": TypeAdapter(Reason),
    "read_error": TypeAdapter(Reason),
    "posted_options": TypeAdapter(list[str]),
    "text_warnings": TypeAdapter(list[Reason]),
}


def decode(row: AnyRow) -> AskState:
    """`row` holds every column of `asks`, in the table's order."""
    values = {name: row[position] for name, position in _POSITIONS.items()}
    for name, adapter in _AS_JSON.items():
        if values[name] is not None:
            values[name] = adapter.validate_json(values[name])
    return AskState(**values)


def readable(rows: Iterable[AnyRow]) -> Iterator[tuple[AnyRow, AskState]]:
    """Decode the rows, leaving out any that is damaged so that the rest go on."""
    for row in rows:
        try:
            yield row, decode(row)
        except ValidationError:
            log.error("%s: its row cannot be read", row.id, extra={"ask_id": row.id})


def encode(ask: AskState, since: AskState | None = None) -> dict[str, Any]:
    """The ask's columns: all of them, or those that differ from `since`."""
    values = dict(vars(ask))
    if since:
        values = {name: value for name, value in values.items() if value != getattr(since, name)}
    for name, adapter in _AS_JSON.items():
        if values.get(name) is not None:
            values[name] = adapter.dump_json(values[name]).decode()
    return values
