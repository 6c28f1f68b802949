"""CSV as spreadsheets and people write it, turned into the fields of asks."""

import csv
import difflib
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from askrelay.models import AskFields

FIELDS = {name.replace("_", ""): name for name in AskFields.model_fields}
OTHER_NAMES = {"question": "prompt", "within": "decide_within_seconds", "choices": "options"}
DELIMITERS = ",;\t"
ONE_COLUMN = "\x1f"
"""No separator at all: a spreadsheet that saves with semicolons leaves commas unquoted."""
HEADER_WITHIN = 100
UNSPLIT = re.compile(r"\t|;\S|,[^\W\d]")
"""A separator as a row has it and prose does not: with no space after it."""

Complain = Callable[[int, str | None, str], None]
"""Takes the line, the column and what is wrong there."""


def read(text: str, complain: Complain) -> Iterator[tuple[int, dict[str, object]]]:
    """Each readable row's first line, and the fields that it fills."""
    lines = io.StringIO(text).readlines()
    found = _find_header(lines, _field) or _find_header(lines, _meant)
    if found is None:
        complain(1, None, "there is no header row with a `prompt` column")
        return
    above, delimiter, header = found
    if mistakes := list(_header_mistakes(header)):
        for column, message in mistakes:
            complain(above + 1, column, message)
        return
    names = [_field(cell) for cell in header]
    for line, cells in _records(lines, above + 1, delimiter, complain):
        if not _is_header(cells):
            if fields := _row(line, names, cells, complain):
                yield line, fields
        elif _columns(cells) != _columns(header):
            complain(line, None, f"is a header that differs from the one on line {above + 1}")
            return


def _find_header(
    lines: Sequence[str], name: Callable[[str], str | None]
) -> tuple[int, str, list[str]] | None:
    """The header is the first line with a `prompt` cell; that also tells the delimiter."""
    for (above, line), delimiter in itertools.product(enumerate(lines[:HEADER_WITHIN]), DELIMITERS):
        start = line[: csv.field_size_limit()]
        cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
        if "prompt" in map(name, cells[:HEADER_WITHIN]):
            return above, delimiter if cells[1:] else ONE_COLUMN, [cell.strip() for cell in cells]
    return None


def _field(heading: str) -> str | None:
    return FIELDS.get(re.sub(r"[\s_-]", "", heading.lower()))


def _meant(heading: str) -> str | None:
    names = {name: name for name in FIELDS.values()} | OTHER_NAMES
    close = difflib.get_close_matches(heading.strip().lower()[:50], names, n=1)
    return names[close[0]] if close else None


def unknown(heading: str) -> str:
    """What to say of a column or a key that is no field."""
    meant = _meant(heading)
    hint = f"did you mean {meant}?" if meant else "data of your own goes in metadata"
    return f"is not a known field; {hint}"


def _is_header(cells: Sequence[str]) -> bool:
    """Files that were joined each bring their header, perhaps with another separator."""
    parts = re.split(f"[{DELIMITERS}]", ",".join(cells))
    names = {_field(part.strip('" ')) for part in parts if part.strip()}
    return "prompt" in names and None not in names


def _columns(header: Sequence[str]) -> dict[int, str | None]:
    return {index: _field(heading) for index, heading in enumerate(header) if heading}


def _header_mistakes(header: Sequence[str]) -> Iterator[tuple[str, str]]:
    names = [_field(heading) for heading in header]
    for index, (heading, name) in enumerate(zip(header, names, strict=True)):
        if name and name in names[:index]:
            yield heading, "appears twice"
        elif heading and not name:
            yield heading[:50], unknown(heading)


def _records(
    lines: Sequence[str], above: int, delimiter: str, complain: Complain
) -> Iterator[tuple[int, list[str]]]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = above + reader.line_num + 1
        try:
            yield line, [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            advice = 'a cell that opens with " must close with it, and double any " inside'
            complain(line, None, f"{advice} ({str(error).replace(ONE_COLUMN, 'end of line')})")


def _row(
    line: int, names: Sequence[str | None], cells: Sequence[str], complain: Complain
) -> dict[str, object] | None:
    if len(cells) == 1 < len(names) and UNSPLIT.search(cells[0]):
        advice = "use the header's separator, or end the line with one if it is all a prompt"
        complain(line, None, f"looks like a whole row in one cell; {advice}")
        return None
    pairs = list(itertools.zip_longest(names, cells))
    for number, (name, cell) in enumerate(pairs, 1):
        if cell and name is None:
            complain(line, str(number), "has no heading; quote a cell that holds the separator")
            return None
    values = {name: cell for name, cell in pairs if name}
    if re.fullmatch(r"(grand |sub)?totals?:?", values["prompt"] or "", re.IGNORECASE):
        complain(line, "prompt", "is a row of totals, which people would be asked; remove it")
        return None
    return parsed(line, values, complain)


def parsed(line: int, values: Mapping[str, object], complain: Complain) -> dict[str, object] | None:
    """The values that are not empty, with text turned into what each field takes."""
    fields = {}
    for name, value in values.items():
        if value in (None, "") and name in AskFields.model_fields:
            continue
        try:
            parse = PARSERS.get(name)
            fields[name] = parse(value.strip()) if parse and isinstance(value, str) else value
        except ValueError as error:
            complain(line, name, str(error))
            return None
    return fields


def json_value(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON: {error.msg} (character {error.pos + 1})") from None
    except (RecursionError, ValueError):
        raise ValueError("is JSON too deep, or with too long a number") from None


def _list(cell: str) -> object:
    if re.fullmatch(r'\[\s*".*"\s*\]', cell, re.DOTALL):
        return json_value(cell)
    items = [item.strip() for item in cell.split("|") if item.strip()]
    if len(items) == 1 and re.search("[,;\n]", cell):
        raise ValueError("separate the items with |")
    return items


def _whole_number(cell: str) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", cell):
        raise ValueError(f"{cell} could be {cell[:-4]} or {cell[:-4]}000; write one of those")
    if re.fullmatch(r"[1-9]\d{0,2}[.,'\u2019\s]\d{3}([.,]0+)?", cell):
        cell = re.sub(r"\D", "", cell, count=1)
    if number := re.fullmatch(r"([+-]?\d{1,18})([.,]0*)?", cell):
        return int(number[1])
    raise ValueError(f"must be a whole number, not {cell[:50]}")


def _share(cell: str) -> float:
    number = cell.replace(",", ".")
    try:
        return float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        raise ValueError(f"must be a share such as 0.75 or 75%, not {cell[:50]}") from None


PARSERS: dict[str, Callable[[str], object]] = {
    "options": _list,
    "audience": _list,
    "min_responses": _whole_number,
    "timeout_seconds": _whole_number,
    "decide_within_seconds": _whole_number,
    "quorum": _whole_number,
    "threshold": _share,
    "metadata": json_value,
}
