"""A sheet that `--out` wrote, run again: what became of the asks that its rows had before."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from askrelay import Ask, AskRequest, Client, InvalidRequest, NotFound
from askrelay.cli.sheet import keys
from askrelay.cli.sheet.columns import MARKER
from askrelay.cli.sheet.files import AskedRow
from askrelay.models import UNSETTLED
from askrelay.outgoing import differences

FOLLOW_FROM_OTHERS = ("type", "quorum")
AGAIN = "+"
"""Added to a row's key each time that the row comes back after its ask was withdrawn."""


def other_flags(
    client: Client, asks: Mapping[int, AskRequest], asked: Mapping[int, AskedRow]
) -> str | None:
    """What to say if the flags have changed. The first row that was not edited speaks for all."""
    for line, row in asked.items():
        request = asks[line]
        if request.idempotency_key:
            continue
        try:
            earlier = client.get(row.ask_id)
        except (NotFound, InvalidRequest):
            return None
        if keys.fingerprint(request) in (earlier.idempotency_key or ""):
            return None
        changed = [name for name in differences(request, earlier) if name != "topic"]
        if row.filled.isdisjoint(changed):
            names = [name for name in changed if name not in FOLLOW_FROM_OTHERS] or changed
            return (
                f"line {line} was asked with another {' and '.join(names) or '--idempotency-key'},"
                " so people would be asked again. Give the same flags as then. To ask anew, give a"
                f" new --idempotency-key, or empty the row's {MARKER}"
            )
    return None


def left_behind(
    client: Client, earlier_ids: Collection[str], rows: Sequence[AskRequest], anew: bool
) -> Iterator[Ask]:
    """The earlier asks that are still going, though no row asks that any more.

    Rows that are asked `anew` have new keys, so an earlier ask stays if it asks the same.
    """
    by_prompt = defaultdict(list)
    for row in rows:
        by_prompt[row.prompt].append(row)

    def is_of(ask: Ask, row: AskRequest) -> bool:
        same_key = row.idempotency_key in (key := ask.idempotency_key or "", key.rstrip(AGAIN))
        return (same_key and ask.options == row.options) or (anew and not differences(row, ask))

    for status in UNSETTLED if earlier_ids else ():
        for ask in client.list(status):
            if ask.id in earlier_ids and not any(is_of(ask, row) for row in by_prompt[ask.prompt]):
                yield ask


def can_withdraw(ask: Ask) -> bool:
    """Once it is public or has a vote, cancelling it would only lose responses."""
    return not (ask.question_id or ask.responses)


def restored(client: Client, row: AskRequest, ask: Ask, earlier_ids: Collection[str]) -> Ask:
    """A row that was changed, and then changed back, finds its withdrawn ask. It gets a new one."""
    while earlier_ids and ask.id not in earlier_ids and _was_withdrawn(ask):
        [ask] = client.ask_many([keys.with_key(row, f"{ask.idempotency_key}{AGAIN}")])
    return ask


def _was_withdrawn(ask: Ask) -> bool:
    has_our_key = (ask.idempotency_key or "").startswith(keys.PREFIX)
    return ask.status == "cancelled" and can_withdraw(ask) and has_our_key
