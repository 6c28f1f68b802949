"""Act on your best guess now, and learn later whether people disagreed.

python fire_and_forget.py          asks, and goes ahead
python fire_and_forget.py review   reports the disagreements since the last review
"""

import sys
from pathlib import Path

from askrelay import Client

CURSOR = Path("review.cursor")


def go_ahead(relay: Client) -> None:
    ask = relay.ask(
        "A shop's checkout has just declined your card. Which message would you rather see?",
        ["Sorry, that card failed.", "Card declined."],
        fallback="Card declined.",
    )
    print(f"Going ahead with {ask.fallback!r}")


def review(relay: Client) -> None:
    page = relay.events(CURSOR.read_text() if CURSOR.exists() else None)
    while page.events:
        for event in page.events:
            ask = event.data
            if ask.latest.leader not in (None, ask.fallback):
                print(f"We chose {ask.fallback!r}. {ask.latest.summary}")
        CURSOR.write_text(page.next_cursor)
        page = relay.events(page.next_cursor)


with Client() as relay:
    (review if sys.argv[1:] == ["review"] else go_ahead)(relay)
