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
    cursor = CURSOR.read_text() if CURSOR.exists() else None
    # Without the timeout, this would go on to wait for new events, and never end.
    for event in relay.follow(cursor, timeout=0):
        ask, verdict = event.data, event.data.latest
        against = verdict.overruled or verdict.leader not in (None, ask.fallback)
        if ask.fallback and against:
            print(ask.prompt)
            print(f"We chose {ask.fallback!r}. {verdict.summary} {verdict.note or ''}".strip())
        CURSOR.write_text(event.cursor)


with Client() as relay:
    (review if sys.argv[1:] == ["review"] else go_ahead)(relay)
