"""CSV that a spreadsheet opens rightly, in any script, and in which no stranger's text runs."""

import csv
import json
from typing import TYPE_CHECKING

from askrelay.cli.terminal import CONTROLS

if TYPE_CHECKING:
    from _csv import Writer

    from _typeshed import SupportsWrite

ENCODING = "utf-8-sig"
"""Without the byte order mark, Excel assumes the machine's own code page."""
FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def writer(out: "SupportsWrite[str]", delimiter: str = ",") -> "Writer":
    # With every cell quoted, a spreadsheet that also splits at semicolons finds no new cell.
    return csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_ALL)


def cell(value: object, ascii_json: bool = False) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=ascii_json)
    text = CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) or text[:1] == "\t" else text
