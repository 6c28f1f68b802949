"""How our tasks read on Flower's pages. Its API gives them as they are."""

import ast
import copy
from collections import Counter
from typing import Any

from flower.views.tasks import TasksDataTable, TaskView


def install() -> None:
    """Flower's own hook, `format_task`, is not told the search and loses a task's children."""
    TasksDataTable.format_task = _in_the_list
    TaskView.format_task = _on_its_page


def _in_the_list(page: Any, row: tuple[str, Any]) -> tuple[str, Any]:
    """One line: the outcome of the ask that was searched for, or else a count of each outcome."""
    uuid, task = row
    if not (decoded := _decoded(task)):
        return row
    ask_ids, outcomes = decoded
    search = page.get_argument("search[value]", "", escape=False)
    shown = [each for each in ask_ids if search in each] or ask_ids
    counts = Counter(outcomes[each] for each in shown if each in outcomes)
    if len(shown) == 1:
        others = f" and {len(ask_ids) - 1} more" if ask_ids[1:] else ""
        return uuid, _showing(task, shown[0] + others, "".join(counts))
    summary = " | ".join(f"{count}: {outcome}" for outcome, count in counts.most_common())
    return uuid, _showing(task, f"{len(ask_ids)} asks" if ask_ids else "a broker probe", summary)


def _on_its_page(_: Any, task: Any) -> Any:
    if not (decoded := _decoded(task)):
        return task
    ask_ids, outcomes = decoded
    lines = (f"{ask_id}: {outcome}" for ask_id, outcome in outcomes.items())
    return _showing(task, ", ".join(ask_ids), "\n".join(lines))


def _decoded(task: Any) -> tuple[list[str], dict[str, str]] | None:
    """The asks that it names and their outcomes so far, or None for a task of another shape."""
    try:
        (named,) = ast.literal_eval(task.args)
        ask_ids = [named] if isinstance(named, str) else list(map(str, named))
        return ask_ids, dict(ast.literal_eval(task.result or "{}"))
    except (ValueError, SyntaxError, TypeError):
        return None


def _showing(task: Any, args: str, result: str) -> Any:
    shown = copy.copy(task)
    shown.args, shown.result, shown.children = args, result, task.children
    return shown
