"""Writing `--out`: all of it or none, and never over an edit that was made meanwhile."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from askrelay.cli.errors import CommandError


class Destination:
    """Made before the work starts, so that a path that cannot be written costs nothing."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with self._explained():
            self._path = Path(os.path.realpath(path))
            self._version = self._current_version()
            if self.name == "-" or (self._version and not self._path.is_file()):
                raise CommandError(f"--out needs the name of a file, and {self.name} is not one")
            if self._version:
                self._path.open("ab").close()
            with self._draft():
                pass

    @contextmanager
    def replacing(self) -> Iterator[BinaryIO]:
        with self._explained(), self._draft() as draft:
            if self._version and self._current_version():
                shutil.copymode(self._path, draft)
            with draft.open("wb") as out:
                yield out
                out.flush()
                os.fsync(out.fileno())
            if self._current_version() != self._version:
                why = "changed meanwhile, so it was left alone; run the command again"
                raise CommandError(f"{self.name} {why}")
            draft.replace(self._path)
            self._version = self._current_version()

    def contents(self) -> bytes:
        with self._explained():
            return self._path.read_bytes() if self._version else b""

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self._path.with_name(f".askrelay-{uuid.uuid4().hex}.tmp")
        try:
            draft.touch(exist_ok=False)
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _current_version(self) -> tuple[int, int, int] | None:
        try:
            found = self._path.stat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CommandError(f"{self.name} cannot be written: {error.strerror}") from None
