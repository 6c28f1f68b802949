"""A JSON Lines file of asks: read, and written back with verdicts."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence

from askrelay.cli.sheet import cells, columns
from askrelay.cli.sheet.report import BadFile, Remarks


class JsonLinesFile:
    def __init__(
        self, lines: Sequence[str], keep: Collection[str], report: Remarks, is_utf8: bool
    ) -> None:
        first = next(line.strip() for line in lines if line.strip())
        if first == "{" or first.startswith("["):
            why = "this is one JSON document; JSON Lines has one whole ask on each line"
            raise BadFile(f"line 1: {why}")
        self._lines, self._keep, self._report = lines, keep, report
        self._is_utf8 = is_utf8

    def rows(self) -> Iterator[tuple[int, dict[str, object]]]:
        """Each readable line's number, and the fields that it fills."""
        for line, values in self._objects():
            names = columns.fields_of(line, list(values), self._keep, self._report)
            named = zip(names, values.values(), strict=True)
            if (fields := cells.parsed(line, named, ".", self._report)) is not None:
                yield line, fields

    def with_verdicts(self, by_line: Mapping[int, Mapping[str, object]]) -> bytes:
        written = []
        for line, values in self._objects():
            keys, places = columns.with_added(list(values))
            values |= {keys[index]: by_line[line][name] for name, index in places.items()}
            # There is no byte order mark, so another --encoding must still read it rightly.
            written.append(json.dumps(values, ensure_ascii=not self._is_utf8) + "\n")
        return "".join(written).encode(errors="backslashreplace")

    def _objects(self) -> Iterator[tuple[int, dict[str, object]]]:
        for line, text in enumerate(self._lines, 1):
            try:
                values = cells.json_value(text) if text.strip() else None
            except ValueError as error:
                self._report.complain(line, None, str(error))
                continue
            if isinstance(values, dict):
                yield line, values
            elif text.strip():
                self._report.complain(line, None, "must be a JSON object")
