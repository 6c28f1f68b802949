"""Asks as a stream of CSV or JSON. One page of them is in memory at a time."""

import codecs
import io
import itertools
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from askrelay.cli.sheet import spreadsheet
from askrelay.cli.terminal import json_text
from askrelay.models import Ask, Latest

_FIRST = ("id", "status", "prompt", "answer", "source", "verdict")
_RENAMED = ("latest", "by", "summary")
COLUMNS = [
    name
    for name in dict.fromkeys([*_FIRST, *Latest.model_fields, *Ask.model_fields])
    if name not in _RENAMED
]


def write(form: str, asks: Iterator[Ask], out: BinaryIO) -> None:
    # Fetch the first page now, so that a refusal leaves nothing that looks like an export.
    asks = itertools.chain(list(itertools.islice(asks, 1)), asks)
    if form == "csv":
        _write_csv(asks, out)
    elif form == "jsonl":
        out.writelines(f"{json_text(ask)}\n".encode() for ask in asks)
    else:
        out.write(b'{"asks": [')
        for number, ask in enumerate(asks):
            out.write(f"{',' if number else ''}\n{json_text(ask)}".encode())
        out.write(b"\n]}\n")


def _write_csv(asks: Iterator[Ask], out: BinaryIO) -> None:
    """A new file is for a spreadsheet, and a pipe is for a program."""
    saved = _is_empty_file(out)
    writer = spreadsheet.writer(codecs.getwriter(spreadsheet.ENCODING if saved else "utf-8")(out))
    writer.writerow(COLUMNS)
    for values in map(_values, asks):
        writer.writerow(spreadsheet.cell(values.get(name), not saved) for name in COLUMNS)


def _is_empty_file(out: BinaryIO) -> bool:
    try:
        found = os.fstat(out.fileno())
    except io.UnsupportedOperation:
        return False
    return stat.S_ISREG(found.st_mode) and not found.st_size


def _values(ask: Ask) -> dict[str, object]:
    values = ask.model_dump(mode="json")
    if now := values["latest"]:
        values |= now | {"source": now["by"], "verdict": now["summary"]}
        if now["leader"] != now["answer"]:
            values |= dict.fromkeys(["probability", "strength"])  # They are about the leader.
    values["error"] = ask.error and ask.error.message
    values["read_error"] = ask.read_error and ask.read_error.message
    values["warnings"] = "|".join(warning.code for warning in ask.warnings)
    for name in ("options", "audience"):
        if values[name] and not any("|" in item for item in values[name]):
            values[name] = "|".join(values[name])
    return values
