"""What the demo shows: a running log and, on a terminal, a live panel for each ask."""

import time
from collections.abc import Iterable

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from askrelay import Ask, Event, Latest
from askrelay.counting import tally

WIDTH = 80
COLOURS = {"consensus": "green", "completed": "green", "expired": "yellow", "revised": "magenta"}


class Screen:
    def __init__(self) -> None:
        self.console = Console(highlight=False, markup=False, soft_wrap=False)
        self._began = time.monotonic()
        self._panels: dict[str, Panel] = {}
        self.live = Live(
            Spinner("dots", "Starting the relay") if self.console.is_terminal else Text(),
            console=self.console,
            refresh_per_second=10,
            transient=not self.console.is_terminal,
        )

    def heading(self, title: str, lines: Iterable[str]) -> None:
        self.console.print(title, style="bold")
        self.console.print(*lines, "", sep="\n", soft_wrap=True)

    def log(self, who: str, what: str | Text) -> None:
        clock = f"{time.monotonic() - self._began:4.1f}s"
        line = Text.assemble((clock, "dim"), (f"  {who:<10}", "cyan"), what)
        self.console.print(line, soft_wrap=True)

    def log_event(self, who: str, event: Event, now: Latest) -> None:
        style = f"bold {COLOURS.get(event.type.removeprefix('ask.'), 'red')}"
        self.log(who, Text.assemble("signed webhook ", (event.type, style), ": ", _verdict(now)))

    def log_message(self, who: str, message: str) -> None:
        self.log(who, "the owner gets a message:")
        for line in filter(None, message.splitlines()):
            self.log("", Text(f"| {line}", "dim"))

    def show(self, name: str, ask: Ask) -> None:
        if self.console.is_terminal:
            self._panels[name] = _panel(name, ask)
            self.live.update(Group("", *self._panels.values()))


def _verdict(now: Latest) -> Text:
    return Text.assemble((str(now.answer), "bold"), f" ({now.summary})")


def _panel(name: str, ask: Ask) -> Panel:
    state = "revised" if ask.latest and ask.latest.revision else ask.status
    colour = COLOURS.get(state, "blue")
    bars = Table.grid(padding=(0, 2))
    bars.add_column(min_width=14)
    for option, votes in ((row.answer, row.votes) for row in tally(ask, ask.responses)):
        bar = Text.assemble(("● " * votes, colour), ("· " * (ask.min_responses - votes), "dim"))
        bars.add_row(Text(option), bar)
    return Panel(
        Group(Text(ask.prompt, "bold"), bars, _progress(ask)),
        title=Text(f"{name}: {state}"),
        title_align="left",
        border_style=colour,
        width=WIDTH,
    )


def _progress(ask: Ask) -> Text:
    if ask.latest:
        return Text.assemble("→ ", _verdict(ask.latest))
    if ask.waiting_for and ask.waiting_for.code == "OWNER":
        return Text("Waiting for the owner", "dim")
    if ask.decide_within_seconds and not ask.ask_owner_seconds:
        left = max(ask.created_at.timestamp() + ask.decide_within_seconds - time.time(), 0)
        return Text(f"Falls back to {ask.fallback} in {left:.1f} s", "dim")
    return Text("Waiting for answers", "dim")
