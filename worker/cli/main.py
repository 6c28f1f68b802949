"""The server's `askrelay`: the callers' commands, and those that run and operate a relay."""

from collections.abc import Sequence
from typing import Any

from askrelay.cli import program
from worker.cli import access, operate, run, sandbox, team
from worker.errors import SetupError

app = program.build(run.app, sandbox.app, access.app, team.app, operate.app)


def main() -> None:
    program.run(app, SetupError, preview=_preview)


def _preview(asks: Sequence[Any]) -> tuple[object, object]:
    from worker.cli.preview import preview

    return preview(asks)
