"""From the text of a cell to the value that its field takes. `AskRequest` checks the value."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from askrelay.cli.sheet.report import Remarks

GROUPED = re.compile(r"([1-9]\d{0,2})([.,'\u2019\s])(\d{3})(?:[.,]0+)?")
_SWITCH = TypeAdapter(bool)


def parsed(
    line: int, values: Iterable[tuple[str | None, object]], decimal_mark: str, report: Remarks
) -> dict[str, object] | None:
    """The fields that a row fills, or None after a complaint. A nameless value is the user's."""
    fields = {}
    for name, value in values:
        if name is None or value in (None, ""):
            continue
        try:
            if isinstance(value, str) and (parse := PARSERS.get(name)):
                cell = value.strip()
                if parse is _whole_number and (grouped := GROUPED.fullmatch(cell)):
                    cell = _ungrouped(grouped, decimal_mark)
                    report.note(line, name, f"{grouped[0]} is read as {cell}")
                value = parse(cell)
        except ValueError as error:
            report.complain(line, name, str(error))
            return None
        fields[name] = value
    return fields


def json_value(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_json_object)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON: {error.msg} (character {error.pos + 1})") from None
    except KeyError:
        raise ValueError("has the same key twice") from None
    except (RecursionError, ValueError):
        raise ValueError("is JSON too deep, or with too long a number") from None


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if any(found[key] is not value and found[key] != value for key, value in pairs):
        raise KeyError
    return found


def _list(cell: str) -> object:
    if re.fullmatch(r'\[\s*".*"\s*\]', cell, re.DOTALL):
        return json_value(cell)
    items = [item.strip() for item in cell.split("|") if item.strip()]
    if len(items) == 1 and re.search("[,;\n]", cell):
        raise ValueError("separate the items with |")
    return items


def _ungrouped(number: re.Match[str], decimal_mark: str) -> str:
    thousands, mark, rest = number.groups()
    has_decimals = number.end(3) < number.end()
    if not has_decimals and (mark == decimal_mark or (mark in ".," and rest == "000")):
        small = f"{thousands}.{rest}".rstrip("0").rstrip(".")
        either = f"{small} or {thousands}{rest}"
        raise ValueError(f"{number[0]} could be {either}; write a whole number in digits alone")
    return thousands + rest


def _whole_number(cell: str) -> int:
    if number := re.fullmatch(r"([+-]?\d{1,18})([.,]0*)?", cell):
        return int(number[1])
    raise ValueError(f"must be a whole number, not {cell[:50]}")


def _share(cell: str) -> float:
    number = unicodedata.normalize("NFKC", cell).replace(",", ".")
    try:
        return float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        raise ValueError(f"must be a share such as 0.75 or 75%, not {cell[:50]}") from None


def _switch(cell: str) -> bool:
    try:
        return _SWITCH.validate_python(cell)
    except ValidationError:
        raise ValueError(f"must be true or false, not {cell[:50]}") from None


PARSERS: dict[str, Callable[[str], object]] = {
    "options": _list,
    "audience": _list,
    "min_responses": _whole_number,
    "timeout_seconds": _whole_number,
    "decide_within_seconds": _whole_number,
    "reuse_within_seconds": _whole_number,
    "ask_owner_seconds": _whole_number,
    "quorum": _whole_number,
    "threshold": _share,
    "min_probability": _share,
    "mask": _switch,
    "topic": lambda cell: cell or None,
    "metadata": json_value,
    "callback_headers": json_value,
}
