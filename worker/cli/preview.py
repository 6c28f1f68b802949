"""What strangers would read, for `ask --dry-run`."""

from collections.abc import Sequence

from askrelay.cli.errors import CommandError
from askrelay.models import AskFields
from worker.privacy.masking import screen
from worker.settings import Settings


def preview(asks: Sequence[AskFields], settings: Settings) -> list[object]:
    """An ask for the team or the owner alone has None, as nothing of it is posted."""
    screened = [screen(ask, settings.personal_data, [settings.agent_id or ""]) for ask in asks]
    if refused := [
        f"asks[{index}].{problem}" if len(asks) > 1 else str(problem)
        for index, each in enumerate(screened)
        for problem in each.problems
    ]:
        raise CommandError("\n".join(refused))
    return [
        {"prompt": ask.prompt, "options": ask.options, "warnings": warnings}
        if ask.owner_role != "only" and ask.voters == "crowd"
        else None
        for ask, warnings, _ in screened
    ]
