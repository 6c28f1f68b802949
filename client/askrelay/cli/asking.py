"""What `askrelay ask` does with one prompt, and what it shares with a file of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import typer

from askrelay import Ask, AskRequest, Client, InvalidRequest
from askrelay.cli import relay, terminal, waiting
from askrelay.cli.errors import CommandError
from askrelay.outgoing import FROM_THE_TEAM, checked
from askrelay.request import without_password
from askrelay.words import counted

Estimator = Callable[[Sequence[AskRequest]], object]
"""How long asks will take, as JSON and as a sentence. Only the server knows the limits."""
Screener = Callable[[Sequence[AskRequest]], object]
"""What strangers would read of each ask. Only the server has the rules."""


@dataclass(frozen=True)
class Mode:
    dry_run: bool
    wait: bool
    as_json: bool
    estimator: Estimator | None
    screener: Screener | None = None


def ask_one(fields: Mapping[str, Any], mode: Mode) -> None:
    try:
        request = checked(AskRequest, fields)
    except InvalidRequest as error:
        raise CommandError(terminal.plain(str(error))) from None
    if mode.dry_run:
        dry_run([request], mode)
    else:
        show(lambda client: client.ask(**fields), mode.as_json, mode.wait)


def show(
    call: Callable[[Client], Ask], as_json: bool, wait: bool = False, events: bool = False
) -> None:
    """Print the ask that a call gives, or with `wait`, what it comes to."""
    with relay.connected() as client:
        ask = call(client)
        ask = waiting.wait_for_one(client, ask, quiet=as_json) if wait else ask
        terminal.print_ask(ask, as_json, client.events_of(ask) if events else None)
    if wait:
        raise typer.Exit(waiting.exit_code(ask))


def dry_run(asks: Sequence[AskRequest], mode: Mode) -> None:
    posted = [ask for ask in asks if ask.owner_role != "only" and ask.voters != "team"]
    needed = mode.estimator(posted) if mode.estimator else None
    public = mode.screener(asks) if mode.screener else None
    terminal.print_json({"asks": list(map(_shown, asks)), "estimate": needed, "public": public})
    outlook = needed if posted else "Nothing would be posted."
    terminal.note(f"{counted(len(asks), 'ask')}, not sent. {outlook or ''}")


def _shown(ask: AskRequest) -> dict[str, Any]:
    shown = ask.model_dump(exclude={"callback_headers"})
    if ask.voters == "team":
        shown |= dict.fromkeys(FROM_THE_TEAM - ask.model_fields_set)
    return shown | {"callback_url": without_password(ask.callback_url)}
