"""A sheet that `--out` wrote, run again with other flags, would ask every row a second time."""

from collections.abc import Mapping

from askrelay import AskRequest, Client, InvalidRequest, NotFound
from askrelay.cli.sheet import keys
from askrelay.cli.sheet.columns import MARKER
from askrelay.cli.sheet.files import AskedRow
from askrelay.models import AskFields

COMPARED = [name for name in AskFields.model_fields if name not in ("idempotency_key", "topic")]
FOLLOW_FROM_OTHERS = ("type", "quorum")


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
        changed = [name for name in COMPARED if _differs(name, request, earlier)]
        if row.filled.isdisjoint(changed):
            names = [name for name in changed if name not in FOLLOW_FROM_OTHERS] or changed
            return (
                f"line {line} was asked with another {' and '.join(names) or '--idempotency-key'},"
                " so people would be asked again. Give the same flags as then. To ask anew, give a"
                f" new --idempotency-key, or empty the row's {MARKER}"
            )
    return None


def _differs(name: str, request: AskRequest, earlier: AskFields) -> bool:
    if name == "reuse_within_seconds" and request.reuse_within_seconds is None:
        return False  # The relay fills in its own default.
    return bool(getattr(request, name) != getattr(earlier, name))
