"""A CSV file of asks: read as people and spreadsheets write it, and written back with verdicts."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from askrelay.cli.sheet import cells, columns, spreadsheet
from askrelay.cli.sheet.report import BadFile, Remarks

DELIMITERS = ",;\t"
ONE_COLUMN = "\x1f"
"""No separator at all: a spreadsheet that saves with semicolons leaves commas unquoted."""
HEADER_WITHIN = 100
QUESTION_MARKS = ("?", "\uff1f", "\u061f")
OTHER_COMMAS = "\uff0c\uff1b\u3001\u060c\u061b"
"""What Chinese, Japanese and Arabic keyboards type for a comma or a semicolon."""
_ASKS = "".join(QUESTION_MARKS)
_STOPS = f",;{_ASKS}{OTHER_COMMAS}"
UNSPLIT = re.compile(
    rf"""
    \t | ;\S | ,[^\W\d]                                        # with no space after it
    | [{_ASKS}\u3002]\s*[{OTHER_COMMAS}]                       # after the end of a sentence
    | [{_STOPS}][^{_STOPS}]*[|\uff5c][^{_ASKS}|\uff5c]*$       # before a list that ends the line
    """,
    re.VERBOSE,
)
"""A separator as a row has it and prose does not."""
TOTALS = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)


class CsvFile:
    def __init__(self, lines: Sequence[str], keep: Collection[str], report: Remarks) -> None:
        self._lines, self._report = lines, report
        csv.field_size_limit(max(sum(map(len, lines)), csv.field_size_limit()))
        found = _find_header(lines, columns.field) or _find_header(lines, columns.meant)
        if found is None:
            raise BadFile("line 1: there is no header row with a `prompt` column")
        self._above, self._below, self._delimiter, self._header = found
        if self._below - self._above > 1:  # a heading of two lines, or a quote left open
            list(self._records(self._above, self._below))
        self._decimal_mark = "," if self._delimiter == ";" else "."
        self._headings = [cell.strip() for cell in self._header]
        self._fields = columns.fields_of(self._above + 1, self._headings, keep, report)
        if report.complaints:
            raise BadFile(*report.complaints)

    def rows(self) -> Iterator[tuple[int, dict[str, object]]]:
        """Each readable row's first line, and the fields that it fills."""
        self._check_lines_above()
        for line, record in self._records(self._below):
            row = [re.sub(r"\r\n?", "\n", cell).strip() for cell in record]
            if self._is_header(row):
                if _named(row) != _named(self._headings):
                    why = f"is a header that differs from the one on line {self._above + 1}"
                    self._report.complain(line, None, why)
                    return
                self._report.note(line, None, "skipped, since it repeats the header")
            elif misfit := any(row) and next(self._misfits(row, record), None):
                self._report.complain(line, *misfit)
            elif any(row):
                values = zip(self._fields, row, strict=False)
                fields = cells.parsed(line, values, self._decimal_mark, self._report)
                if fields is not None:
                    yield line, fields

    def with_verdicts(self, by_line: Mapping[int, Mapping[str, object]]) -> bytes:
        headings, places = columns.with_added(self._headings)
        width, out = len(self._headings), io.StringIO()
        out.writelines(self._lines[: self._above])
        writer = spreadsheet.writer(out, self._delimiter.replace(ONE_COLUMN, ","))
        writer.writerow(self._header + headings[width:])
        for line, record in self._records(self._below):
            if line in by_line:
                record = record[:width] + [""] * (len(headings) - len(record[:width]))
                for name, index in places.items():
                    record[index] = self._cell(by_line[line][name])
            elif any(map(str.strip, record)):
                record = self._header + headings[width:]
            writer.writerow(record)
        return out.getvalue().encode(spreadsheet.ENCODING, "backslashreplace")

    def _cell(self, value: object) -> str:
        """A spreadsheet that saves with semicolons would read 0.875 as 875."""
        text = spreadsheet.cell(value)
        return text.replace(".", self._decimal_mark) if isinstance(value, float) else text

    def _check_lines_above(self) -> None:
        """Over a table of several columns, a first line with one cell is its title."""
        for line, text in enumerate(self._lines[: self._above], 1):
            filled = [*filter(str.strip, next(csv.reader([text], delimiter=self._delimiter)))]
            is_title = line == 1 and len(filled) == 1 < len(_named(self._headings))
            if not is_title and any(mark in text for mark in QUESTION_MARKS):
                where = f"is above the header on line {self._above + 1}, yet reads as a question"
                self._report.complain(line, None, f"{where}; move it below, or remove it")
            elif title := text.strip(f"{DELIMITERS} \r\n"):
                self._report.note(line, None, f"skipped, since it is above the header: {title:.60}")

    def _records(self, first: int, end: int | None = None) -> Iterator[tuple[int, list[str]]]:
        # Strict, or a quote that is never closed would swallow the rows after it.
        body = self._lines[first:end]
        reader = csv.reader(body, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        while (start := reader.line_num) < len(body):
            try:
                record = next(reader)
            except csv.Error as error:
                advice = 'a cell that opens with " must close with it, and double any " inside'
                cause = str(error).replace(ONE_COLUMN, "end of line")
                self._report.complain(first + start + 1, None, f"{advice} ({cause})")
            else:
                source = body[start : reader.line_num]
                yield first + start + 1, _with_spaces(record, source, self._delimiter)

    def _is_header(self, row: Sequence[str]) -> bool:
        """Files that were joined each bring their header, perhaps with another separator."""
        parts = {part.strip('" ') for part in re.split(f"[{DELIMITERS}]", ",".join(row))}
        unlike_ours = parts - {"", *self._headings}
        return _named(row) == _named(self._headings) or (
            "prompt" in map(columns.field, parts) and all(map(columns.field, unlike_ours))
        )

    def _misfits(
        self, row: Sequence[str], record: Sequence[str]
    ) -> Iterator[tuple[str | None, str]]:
        """Signs that the cells do not stand under the right headings, each with its column."""
        quote_it = "quote a cell that holds the separator"
        if len(row) == 1 < len(self._headings) and UNSPLIT.search(row[0]):
            why = f"looks like a whole row in one cell; use the header's {self._delimiter!r}"
            yield None, f"{why}, or end the line with one if it is all a prompt"
        # Any text suits a column of the user's own, so beside one even an empty spare cell counts.
        for index, cell in enumerate(row):
            spare = index >= len(self._headings)
            if (cell or (spare and self._report.own_columns)) and self._is_unnamed(index):
                yield str(index + 1), f"has no heading; {quote_it}"
        at = self._fields.index("prompt") if "prompt" in self._fields else len(row)
        prompt, following = [*record[at : at + 2], "", ""][:2]
        if TOTALS.fullmatch(prompt.strip()):
            yield "prompt", "is a row of totals, which people would be asked; remove it"
        if prompt[-1:].isalnum() and following[:1] == " " and following.endswith(QUESTION_MARKS):
            yield "prompt", f"seems to go on in the next cell; {quote_it}"

    def _is_unnamed(self, index: int) -> bool:
        """But for a first column, which is how pandas and R save their row numbers."""
        return index > 0 and not any(self._headings[index : index + 1])


def _find_header(
    lines: Sequence[str], name: Callable[[str], str | None]
) -> tuple[int, int, str, list[str]] | None:
    """The first record with a `prompt` cell: where it starts and ends, its separator, its cells."""
    top = lines[:HEADER_WITHIN]
    for above, delimiter in itertools.product(range(len(top)), DELIMITERS):
        reader = csv.reader(top[above:], delimiter=delimiter, skipinitialspace=True)
        header = next(reader)
        if "prompt" in map(name, header[:HEADER_WITHIN]):
            return above, above + reader.line_num, delimiter if header[1:] else ONE_COLUMN, header
    return None


def _named(header: Sequence[str]) -> dict[int, str]:
    return {index: columns.field(cell) or cell for index, cell in enumerate(header) if cell}


def _with_spaces(record: list[str], source: Sequence[str], delimiter: str) -> list[str]:
    """Put back the spaces that were skipped in case a quote followed them."""
    exact = next(csv.reader(source, delimiter=delimiter))
    if len(exact) != len(record):
        return record
    return [e if e.lstrip(" ") == cell else cell for e, cell in zip(exact, record, strict=True)]
