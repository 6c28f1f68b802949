"""How long asks would take and what strangers would read, for `ask --dry-run`."""

from collections.abc import Sequence

from askrelay.cli.errors import CommandError
from askrelay.models import AskFields
from worker.cli.estimate import Estimate, estimate
from worker.privacy.masking import screen
from worker.settings import load_settings


def preview(asks: Sequence[AskFields]) -> tuple[Estimate, list[object]]:
    """An ask for the team or the owner alone has None, as nothing of it is posted."""
    settings = load_settings()
    screened = [screen(ask, settings.personal_data, [settings.agent_id or ""]) for ask in asks]
    if refused := [
        f"asks[{index}].{problem}" if len(asks) > 1 else str(problem)
        for index, each in enumerate(screened)
        for problem in each.problems
    ]:
        raise CommandError("\n".join(refused))
    return estimate([ask for ask in asks if not ask.is_private], settings.limits), [
        None if ask.is_private else {"prompt": ask.prompt, "options": ask.options, "warnings": said}
        for ask, said, _ in screened
    ]
