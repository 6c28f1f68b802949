"""A file of asks: read whole, checked whole, and keyed so that running it again asks nothing."""

import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from askrelay.cli import csv_rows
from askrelay.cli.errors import CommandError
from askrelay.request import AskRequest, problems

JSON_OBJECT = re.compile(r'^[ \t\[]*\{\s*"\w', re.MULTILINE)
"""No line of CSV starts so: inside a cell, the quote would be doubled."""


@dataclass(frozen=True)
class Row:
    line: int
    ask: AskRequest


class BadFile(Exception):
    def __init__(self, complaints: Sequence[str]) -> None:
        self.complaints = complaints


def read(data: bytes, encoding: str, defaults: Mapping[str, object]) -> list[Row]:
    """Every ask in the file, or `BadFile` with all that is wrong. `defaults` fill empty fields."""
    rows: list[Row] = []
    complaints: list[str] = []

    def complain(line: int, column: str | None, message: str) -> None:
        complaints.append(f"{place(line, column)}: {message}")

    text = _unfenced(_decoded(data, encoding))
    reader = _json_lines if JSON_OBJECT.search(text) else csv_rows.read
    for line, fields in reader(text, complain):
        try:
            rows.append(Row(line, AskRequest.model_validate({**defaults, **fields})))
        except ValidationError as error:
            for problem in problems(error):
                origin = " (given as a flag)" if problem.field in defaults.keys() - fields else ""
                stray = problem.field in fields.keys() - AskRequest.model_fields
                message = csv_rows.unknown(problem.field) if stray else problem.message
                complain(line, problem.field, message + origin)
    _check_own_keys(rows, complain)
    if complaints:
        raise BadFile(complaints)
    return rows


def place(line: int, column: str | None) -> str:
    return f"line {line}, column {column}" if column else f"line {line}"


def keyed(rows: Sequence[Row], run: str = "") -> list[AskRequest]:
    """Key each row that has no key by what it asks, and by how many rows above it ask the same.

    The file's name, its format and the row's place stay out of the key. So rows can be added,
    moved or mended between runs, and only the new and the changed are asked.
    """
    asks, seen = [], Counter[str]()
    for row in rows:
        ask = row.ask
        if ask.idempotency_key is None:
            digest = fingerprint(ask, run)
            seen[digest] += 1
            # Every field is sent, so that writing a default out does not make a key conflict.
            key = f"file-{digest}-{seen[digest]}"
            ask = AskRequest.model_validate(dict(ask, idempotency_key=key))
        asks.append(ask)
    return asks


def fingerprint(ask: AskRequest, run: str = "") -> str:
    # Without defaults, so that a field added in a later version leaves old keys as they are.
    # Without the headers, so that a new token for the receiver asks nothing again.
    asked = ask.model_dump(exclude_defaults=True, exclude={"callback_headers"})
    content = json.dumps([run, asked], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def _decoded(data: bytes, encoding: str) -> str:
    advice = "name its encoding, as in --encoding cp1252 or --encoding utf-16"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except LookupError:
        raise CommandError(f"--encoding: {encoding!r} is not a known text encoding") from None
    except UnicodeError as error:
        raise BadFile([f"the file is not {encoding} text ({error}); {advice}"]) from None
    # Files that were joined each bring their byte order mark.
    return re.sub(r"(?m)^\ufeff", "", text)


def _unfenced(text: str) -> str:
    """Rows that were copied from a chat come in a Markdown fence, whose end is no question."""
    fenced = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def _json_lines(text: str, complain: csv_rows.Complain) -> Iterator[tuple[int, dict[str, object]]]:
    if text.lstrip().startswith(("[", "{\n")):
        complain(1, None, "this is one JSON document; JSON Lines has one whole ask on each line")
        return
    for line, content in enumerate(text.split("\n"), 1):
        if not content.strip():
            continue
        try:
            values = csv_rows.json_value(content)
        except ValueError as error:
            complain(line, None, str(error))
            continue
        if not isinstance(values, dict):
            complain(line, None, "must be a JSON object")
        elif (fields := csv_rows.parsed(line, values, complain)) is not None:
            yield line, fields


def _check_own_keys(rows: Sequence[Row], complain: csv_rows.Complain) -> None:
    first: dict[str, int] = {}
    for row in rows:
        key = row.ask.idempotency_key
        if key and first.setdefault(key, row.line) != row.line:
            complain(row.line, "idempotency_key", f"is the same as on line {first[key]}")
