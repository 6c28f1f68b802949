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

Preview = Callable[[Sequence[AskRequest]], tuple[object, object]]
"""How long the asks will take, and what strangers would read. Only the server has those rules."""


@dataclass(frozen=True)
class Mode:
    dry_run: bool
    wait: bool
    as_json: bool
    preview: Preview | None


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
    needed, public = mode.preview(asks) if mode.preview else (None, None)
    terminal.print_json({"asks": list(map(_shown, asks)), "estimate": needed, "public": public})
    outlook = "Nothing would be posted." if all(ask.is_private for ask in asks) else needed
    terminal.note(f"{counted(len(asks), 'ask')}, not sent. {outlook or ''}")


def _shown(ask: AskRequest) -> dict[str, Any]:
    shown = ask.model_dump(exclude={"callback_headers"})
    if ask.voters == "team":
        shown |= dict.fromkeys(FROM_THE_TEAM - ask.model_fields_set)
    return shown | {"callback_url": without_password(ask.callback_url)}
