"""Keeping the tables that search and recall read, in the transaction that changes an ask.

Their rows go with the ask's when it is deleted.
"""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, text

from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.history import ranking, search
from worker.history.terms import hashed, terms

_JOIN_TEXT_ASK = text(
    "UPDATE asks SET runoff_of = :first,"
    " lesson = (SELECT coalesce(lesson, question) FROM asks WHERE id = :first) WHERE id = :id"
)
_WRITE_TEXT = text(
    "INSERT INTO ask_texts (ask, ids, text) SELECT number, :ids, :text FROM asks WHERE id = :id"
    " ON CONFLICT (ask) DO UPDATE SET ids = excluded.ids, text = excluded.text"
)
_DROP_TERMS = text("DELETE FROM ask_terms WHERE ask = :number")
_WRITE_TERMS = (
    "INSERT INTO ask_terms (term, caller, ask, lesson, precedence, size)"
    " SELECT CAST(value AS BIGINT), caller, number, coalesce(lesson, question), :precedence, :size"
    " FROM asks, {terms} WHERE asks.id = :id ON CONFLICT DO NOTHING"
)
_WRITE_PRECEDENT = text(
    "INSERT INTO precedents (ask, caller, lesson, precedence)"
    " SELECT number, caller, coalesce(lesson, question), :precedence FROM asks WHERE id = :id"
    " ON CONFLICT (ask) DO UPDATE SET precedence = excluded.precedence"
)


def add(connection: Connection, new: Sequence[AskState]) -> None:
    """Index asks whose rows have just been stored."""
    runoffs = [{"id": ask.id, "first": ask.fields.runoff_of} for ask in new if ask.fields.runoff_of]
    if runoffs:
        connection.execute(_JOIN_TEXT_ASK, runoffs)
    _write_texts(connection, new)
    _write_precedents(connection, list(filter(_recalled, new)))


def update(connection: Connection, changes: Sequence[Change]) -> None:
    _write_texts(
        connection, [it.ask for it in changes if _searched(it.ask) != _searched(it.before)]
    )
    changed = [it for it in changes if _recalled(it.ask) not in (None, _recalled(it.before))]
    if stale := [{"number": it.ask.number} for it in changed if it.before.settled]:
        connection.execute(_DROP_TERMS, stale)
    _write_precedents(connection, [it.ask for it in changed])


def terms_table(connection: Connection) -> str:
    """SQL for a table whose `value` column holds the items of the JSON list `:terms`."""
    if connection.dialect.name == "sqlite":
        return "json_each(:terms)"
    return "json_array_elements_text(CAST(:terms AS json))"


def _searched(ask: AskState) -> tuple[str | None, list[str | None]]:
    """Its question's id and what people wrote. A vote only repeats an option."""
    answers = [] if ask.fields.options else [each.answer for each in ask.responses]
    return ask.question_id, [*answers, *ranking.notes(ask)]


def _recalled(ask: AskState) -> tuple[str, list[str | None]] | None:
    """Who decided it, and the notes. None unless it has settled and somebody has answered it."""
    answered = ask.settled and (ask.responses or ask.owner_answered)
    return (ask.decided_by, ranking.notes(ask)) if answered else None


def _write_texts(connection: Connection, asks: Sequence[AskState]) -> None:
    rows = []
    for ask in asks:
        question_id, said = _searched(ask)
        ids = search.searched_ids(ask.id, question_id)
        rows.append({"id": ask.id, "ids": ids, "text": search.searched_text(ask.fields, said)})
    if rows:
        connection.execute(_WRITE_TEXT, rows)


def _write_precedents(connection: Connection, asks: Sequence[AskState]) -> None:
    rows = []
    for ask in asks:
        hashes = [hashed(term) for term in ranking.ask_terms(ask.fields, ranking.notes(ask))]
        rank = ranking.precedence(ask.decided_by, bool(ask.fields.runoff_of))
        size = len(terms(ask.fields.prompt))
        rows.append({"id": ask.id, "terms": json.dumps(hashes), "size": size, "precedence": rank})
    if rows:
        connection.execute(text(_WRITE_TERMS.format(terms=terms_table(connection))), rows)
        connection.execute(_WRITE_PRECEDENT, rows)
