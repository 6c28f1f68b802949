"""A file of asks, read whole and checked whole before any of it is sent."""

import codecs
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pydantic import ValidationError

from askrelay.cli.sheet.columns import MARKER
from askrelay.cli.sheet.csv_file import CsvFile
from askrelay.cli.sheet.json_lines_file import JsonLinesFile
from askrelay.cli.sheet.report import BadFile, Remarks
from askrelay.request import AskRequest, problems

JSON_OBJECT = re.compile(r'[ \t\[]*\{\s*"\w')
"""No line of CSV starts so: inside a cell, the quote would be doubled."""
OFTEN_OWN = ("type", "voters", "audience", "topic")


@dataclass(frozen=True)
class AskedRow:
    """A row that an earlier `--out` wrote."""

    ask_id: str
    filled: frozenset[str]
    """The fields that its own cells give, and not the flags."""


@dataclass(frozen=True)
class AskFile:
    source: CsvFile | JsonLinesFile
    asks: dict[int, AskRequest]
    """By the line where each one's row starts."""
    asked: dict[int, AskedRow]
    report: Remarks


def read(
    data: bytes, encoding: str, defaults: Mapping[str, object], keep: Collection[str] = ()
) -> AskFile:
    """Every ask in the file, or `BadFile` with all that is wrong. `defaults` fill empty fields."""
    report, asks, asked = Remarks(), {}, {}
    lines = _lines(_decoded(data, encoding))
    is_json = any(line.strip() == "{" for line in lines[:2]) or any(map(JSON_OBJECT.match, lines))
    source = (
        JsonLinesFile(lines, keep, report, is_utf8(encoding))
        if is_json
        else CsvFile(lines, keep, report)
    )
    for line, fields in source.rows():
        if ask_id := fields.pop(MARKER, None):
            asked[line] = AskedRow(str(ask_id), frozenset(fields))
        try:
            asks[line] = AskRequest.model_validate({**defaults, **fields})
        except ValidationError as error:
            for problem in problems(error):
                origin = _origin(problem.field.partition("[")[0], fields, defaults)
                report.complain(line, problem.field, problem.message + origin)
    _check_own_keys(asks, report)
    if report.complaints:
        raise BadFile(*report.complaints)
    return AskFile(source, asks, asked, report)


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def _decoded(data: bytes, encoding: str) -> str:
    try:
        if data.startswith(codecs.BOM_UTF8) and not is_utf8(encoding):
            raise BadFile("the file is marked as UTF-8, as --out saves it; leave out --encoding")
        return data.decode(encoding)
    except LookupError:
        raise BadFile(f"--encoding: {encoding!r} is not a known text encoding") from None
    except UnicodeError as error:
        raise BadFile(
            f'the file is not {encoding} text ({error}). Save it as "CSV UTF-8". Or, if you know'
            " its encoding, name it with --encoding, and see how it reads with --dry-run first"
        ) from None


def _lines(text: str) -> list[str]:
    # Files that were joined each bring their byte order mark.
    lines = [line.removeprefix("\ufeff") for line in io.StringIO(text, newline="")]
    # Rows that were copied from a chat come in a Markdown fence, whose end is no question.
    filled = [index for index, line in enumerate(lines) if line.strip()]
    ends = filled[:1] + filled[-1:]
    if all(re.fullmatch(r"```\w*", lines[index].strip()) for index in ends):
        return ["\n" if index in ends else line for index, line in enumerate(lines)]
    return lines


def _origin(name: str, fields: Mapping[str, object], defaults: Mapping[str, object]) -> str:
    if name in fields:
        return f" (if the column is your own, add --keep {name})" if name in OFTEN_OWN else ""
    return " (given as a flag)" if name in defaults else ""


def _check_own_keys(asks: Mapping[int, AskRequest], report: Remarks) -> None:
    first: dict[str, int] = {}
    for line, ask in asks.items():
        key = ask.idempotency_key
        if key and first.setdefault(key, line) != line:
            report.complain(line, "idempotency_key", f"is the same as on line {first[key]}")
