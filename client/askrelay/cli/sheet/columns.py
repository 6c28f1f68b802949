"""Whose a column, or a JSON key, is: a field of the ask, the user's own, or one of `--out`."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import lru_cache

from askrelay.cli.sheet.report import Remarks
from askrelay.request import AskRequest

MARKER = "askrelay_id"
"""The first column that `--out` adds. Whatever stands to its left is the user's."""
ADDED = (MARKER, "answer", "source", "verdict", "probability", "tally", "status", "warnings")
PREFIX = "askrelay_"
"""For an added column whose plain name is the user's."""

SET_BY_RELAY = ("runoff_of", "suggested_by")
FIELDS = {
    name.replace("_", ""): name for name in AskRequest.model_fields if name not in SET_BY_RELAY
}
OTHER_NAMES = {"question": "prompt", "within": "decide_within_seconds", "choices": "options"}
NEAR = 0.82
"""`qourum` is this near to `quorum`. `opinions` is not to `options`."""
SHORTEST_STEM = 5


def field(heading: str) -> str | None:
    return FIELDS.get(_letters(heading))


@lru_cache(1024)
def meant(heading: str) -> str | None:
    """The field that a heading names, misspells, shortens or extends."""
    names, given = FIELDS | OTHER_NAMES, _letters(heading)[:50]
    del names["topic"]  # Sheets often have a `topics` or a `topic_id` of their own.
    stems = (
        name
        for name in names
        if min(len(name), len(given)) >= SHORTEST_STEM
        and name != "ownerrole"  # Nor is an `owner` column ours.
        and (name.startswith(given) or given.startswith(name))
    )
    found = [*get_close_matches(given, names, n=1, cutoff=NEAR), *stems]
    return names[found[0]] if found and given != "votes" else None


def fields_of(
    line: int, headings: Sequence[str], keep: Collection[str], report: Remarks
) -> list[str | None]:
    """The field that each column fills, or `MARKER`, or None. `keep` are the user's own."""
    kept, added = set(map(_letters, keep)), added_already(headings).values()
    names = [None if _letters(heading) in kept else field(heading) for heading in headings]
    seen: set[str] = set()
    for index, (heading, name) in enumerate(zip(headings, names, strict=True)):
        if name in seen:
            report.complain(line, heading, "appears twice")
        elif name:
            seen.add(name)
        elif heading and index not in added:
            report.own_columns[heading] = None
            near = heading not in ADDED and _letters(heading) not in kept and meant(heading)
            if near and near not in names:
                advice = f"did you mean {near}? If it is your own, name it with --keep"
                report.complain(line, heading, f"is not a known field; {advice}")
    if MARKER in headings:
        names[headings.index(MARKER)] = MARKER
    return names


def added_already(headings: Sequence[str]) -> dict[str, int]:
    """Where an earlier `--out` put each of its columns."""
    if MARKER not in headings:
        return {}
    start = headings.index(MARKER)
    return {
        name: headings.index(heading, start)
        for name in ADDED
        for heading in (name, PREFIX + name)
        if heading in headings[start:]
    }


def with_added(headings: Sequence[str]) -> tuple[list[str], dict[str, int]]:
    """The headings once `--out` has added those that are missing, and where each of its own is."""
    places, grown = added_already(headings), list(headings)
    taken = set(map(_letters, headings))
    for name in ADDED:
        if name not in places:
            places[name] = len(grown)
            grown.append(PREFIX + name if name in taken else name)
    return grown, places


def _letters(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading.lower())
