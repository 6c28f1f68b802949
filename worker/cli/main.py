"""The server's `askrelay`: the callers' commands, and those that run and operate a relay."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from askrelay.cli import program
from worker.cli import access, operate, run, sandbox, team
from worker.errors import SetupError

if TYPE_CHECKING:
    from askrelay.models import AskFields

app = program.build(run.app, sandbox.app, access.app, team.app, operate.app)


def main() -> None:
    program.run(app, SetupError, estimator=_estimate, screener=_public)


def _estimate(asks: Sequence["AskFields"]) -> object:
    from worker.cli.estimate import estimate
    from worker.settings import load_settings

    return estimate(asks, load_settings().limits)


def _public(asks: Sequence["AskFields"]) -> object:
    from worker.cli.preview import preview
    from worker.settings import load_settings

    return preview(asks, load_settings())
