"""What the demo shows: a running log and, on a terminal, a live panel for each ask."""

import time

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.spinner import Spinner
from rich.text import Text

from askrelay import Ask, Event, Latest
from askrelay.counting import tally

WIDTH = 80
COLOURS = {"consensus": "green", "completed": "green", "expired": "yellow", "revised": "magenta"}


class Screen:
    def __init__(self) -> None:
        self.console = Console(highlight=False, markup=False, soft_wrap=True)
        self._began = time.monotonic()
        self._panels: dict[str, Panel] = {}
        self.live = Live(
            Spinner("dots", "Starting the relay") if self.console.is_terminal else Text(),
            console=self.console,
            refresh_per_second=10,
            transient=not self.console.is_terminal,
        )

    def heading(self, title: str, *lines: str) -> None:
        self.console.print(title, style="bold")
        self.console.print(*lines, "", sep="\n")

    def log(self, who: str, what: str | Text, detail: str = "") -> None:
        clock = f"{time.monotonic() - self._began:4.1f}s"
        self.console.print(Text.assemble((clock, "dim"), (f"  {who:<10}", "cyan"), what))
        for line in filter(None, detail.splitlines()):
            self.console.print(f"{'':17}| {line}", style="dim")

    def log_event(self, who: str, event: Event, now: Latest) -> None:
        kind = event.type, f"bold {COLOURS.get(event.type.removeprefix('ask.'), 'red')}"
        self.log(who, Text.assemble("signed webhook ", kind, f": {now.answer}"), now.summary)

    def show(self, name: str, ask: Ask) -> None:
        if self.console.is_terminal:
            self._panels[name] = _panel(name, ask)
            self.live.update(Group("", *self._panels.values()))


def _panel(name: str, ask: Ask) -> Panel:
    state = "revised" if ask.latest and ask.latest.revision else ask.status
    colour = COLOURS.get(state, "blue")
    bars = Text()
    for row in tally(ask, ask.responses):
        bars.append(f"{row.answer} ").append("●" * row.votes + "   ", colour)
    return Panel(
        Group(Text(ask.prompt, "bold"), bars),
        title=Text(f"{name}: {state}"),
        title_align="left",
        subtitle=_progress(ask),
        subtitle_align="right",
        border_style=colour,
        width=WIDTH,
    )


def _progress(ask: Ask) -> Text:
    if ask.latest:
        return Text(f"→ {ask.latest.answer}", "bold")
    if ask.waiting_for and ask.waiting_for.code == "OWNER":
        return Text("Waiting for the owner", "dim")
    if ask.decide_within_seconds:
        left = max(ask.created_at.timestamp() + ask.decide_within_seconds - time.time(), 0)
        return Text(f"Falls back to {ask.fallback} in {left:.1f} s", "dim")
    return Text("Waiting for answers", "dim")
