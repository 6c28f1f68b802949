"""What reading a file turned up."""

from dataclasses import dataclass, field


@dataclass
class Remarks:
    complaints: list[str] = field(default_factory=list)
    """Any one of these refuses the whole file."""
    notes: list[str] = field(default_factory=list)
    """What was skipped or interpreted, so that nothing happens in silence."""
    own_columns: dict[str, None] = field(default_factory=dict)
    """The user's own headings, in order."""

    def complain(self, line: int, column: str | None, message: str) -> None:
        self.complaints.append(f"{place(line, column)}: {message}")

    def note(self, line: int, column: str | None, message: str) -> None:
        self.notes.append(f"{place(line, column)}: {message}")


class BadFile(Exception):
    def __init__(self, *complaints: str) -> None:
        self.complaints = complaints


def place(line: int, column: str | None) -> str:
    return f"line {line}, column {column[:50]}" if column else f"line {line}"
