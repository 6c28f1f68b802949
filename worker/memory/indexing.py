"""Keeping the tables that search and recall read, in the transaction that changes an ask.

Their rows go with the ask's when it is deleted.
"""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, text

from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.memory import likeness, search
from worker.memory.terms import hashed

_WRITE_TEXT = text(
    "INSERT INTO ask_texts (ask, ids, text) SELECT number, :ids, :text FROM asks WHERE id = :id"
    " ON CONFLICT (ask) DO UPDATE SET ids = excluded.ids, text = excluded.text"
)
_WRITE_TERMS = (
    "INSERT INTO ask_terms (caller, term, ask, question, size)"
    " SELECT caller, CAST(value AS BIGINT), number, :question, :size FROM asks, {terms}"
    " WHERE asks.id = :id ON CONFLICT DO NOTHING"
)
_REMEMBER = text(
    "INSERT INTO memories (ask, caller, question) SELECT number, caller, :question FROM asks"
    " WHERE id = :id ON CONFLICT DO NOTHING"
)


def add(connection: Connection, new: Sequence[AskState]) -> None:
    """Index asks whose rows have just been stored."""
    _write_texts(connection, new)
    _write_terms(connection, [ask for ask in new if likeness.answered(ask)])


def update(connection: Connection, changes: Sequence[Change]) -> None:
    reworded = [each.ask for each in changes if _added(each.ask) != _added(each.before)]
    _write_texts(connection, reworded)
    answered = [each for each in changes if likeness.answered(each.ask)]
    _write_terms(connection, [each.ask for each in answered if not likeness.answered(each.before)])


def terms_table(connection: Connection) -> str:
    """SQL for a table whose `value` column holds the items of the JSON list `:terms`."""
    if connection.dialect.name == "sqlite":
        return "json_each(:terms)"
    return "json_array_elements_text(CAST(:terms AS json))"


def _added(ask: AskState) -> object:
    """What is searched, and can change after an ask is accepted. A vote only repeats an option."""
    owners = ask.owner_answered and ask.verdict
    return ask.question_id, ask.fields.options or ask.responses, owners


def _said(ask: AskState) -> list[str | None]:
    owners = [ask.verdict.answer, ask.verdict.note] if ask.verdict and ask.owner_answered else []
    return [*(each.answer for each in ask.responses), *owners]


def _write_texts(connection: Connection, asks: Sequence[AskState]) -> None:
    rows = [
        {
            "id": ask.id,
            "ids": search.searched_ids(ask.id, ask.question_id),
            "text": search.searched_text(ask.fields, _said(ask)),
        }
        for ask in asks
    ]
    if rows:
        connection.execute(_WRITE_TEXT, rows)


def _write_terms(connection: Connection, asks: Sequence[AskState]) -> None:
    rows = []
    for ask in asks:
        terms = [hashed(term) for term in likeness.ask_terms(ask.fields)]
        question = hashed(likeness.answered_with(ask))
        rows.append(
            {"id": ask.id, "terms": json.dumps(terms), "question": question, "size": len(terms)}
        )
    if rows:
        connection.execute(text(_WRITE_TERMS.format(terms=terms_table(connection))), rows)
        connection.execute(_REMEMBER, rows)
