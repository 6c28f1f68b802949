"""Asks as a stream of CSV or JSON. One page of them is in memory at a time."""

import csv
import itertools
import sys
from collections.abc import Callable, Iterator

from askrelay.cli.terminal import CONTROLS, json_text
from askrelay.models import Ask, AskFields

OWN = ("id", "status", *AskFields.model_fields)
OF_RESULT = ("answer", "source", "strength", "agreement", "confidence", "matches_fallback", "tally")
LAST = ("responses", "error", "simulated", "created_at", "submitted_at", "settled_at")
COLUMNS = (*OWN, *OF_RESULT, "revised_answer", *LAST, "answer_url", "warnings")
"""Programs read these by position, so a new one goes at the end."""

FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_csv(asks: Iterator[Ask]) -> None:
    asks = _started(asks)
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    # With every cell quoted, a spreadsheet that also splits at semicolons finds no new cell.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    writer.writerows(map(_row, asks))


def write_json_lines(asks: Iterator[Ask]) -> None:
    for ask in asks:
        print(json_text(ask))


def write_json(asks: Iterator[Ask]) -> None:
    asks = _started(asks)
    print('{"asks": [', end="")
    for index, ask in enumerate(asks):
        print("," if index else "", json_text(ask), sep="\n", end="")
    print("\n]}")


WRITERS: dict[str, Callable[[Iterator[Ask]], None]] = {
    "csv": write_csv,
    "jsonl": write_json_lines,
    "json": write_json,
}


def _started(asks: Iterator[Ask]) -> Iterator[Ask]:
    """Fetch the first page now, so that a refusal leaves nothing that looks like an export."""
    return itertools.chain(list(itertools.islice(asks, 1)), asks)


def _row(ask: Ask) -> list[str]:
    values = ask.model_dump(mode="json")
    values |= values["result"] or {}
    values["revised_answer"] = ask.revised_result and ask.revised_result.answer
    values["error"] = ask.error and ask.error.message
    values["warnings"] = "|".join(warning.code for warning in ask.warnings)
    for name in ("options", "audience"):
        if values[name] and not any("|" in item for item in values[name]):
            values[name] = "|".join(values[name])
    return [_cell(values.get(name)) for name in COLUMNS]


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json_text(value)
    text = CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) or text[:1] == "\t" else text
